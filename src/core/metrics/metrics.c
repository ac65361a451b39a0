#include "miosafs/core/metrics/metrics.h"

#include "miosafs/base/trace.h"
#include "miosafs/core/account/events.h"
#include "miosafs/core/guest/channel/channel.h"

#include <errno.h>

#define PROBE_TIMEOUT_MS 5000
/* Within these ages, the last reading of the CPU spares the probe its wait. */
#define READING_MIN_AGE_MS 200
#define READING_MAX_AGE_MS 10000
#define CURRENT_MS 5000
/* Until the feed's next one is overdue. */
#define FED_SHARED_MS 2000

enum probe_state {
    PROBE_IDLE,
    PROBE_FIRST,
    PROBE_REPEATED,   /* the first met a state that had changed */
    PROBE_CONFIRMING, /* it got no answer; the service is asked, to tell whose silence that was */
};

/* A sandbox's part. It holds a reference to the sandbox unless it is PROBE_IDLE. */
struct metrics {
    struct gate_pass pass;
    enum probe_state state;
    bool is_on_channel;
    struct fault silence; /* in PROBE_CONFIRMING */
    struct waitlist sampled;
    struct timer gate_deadline;

    struct report report;
    GBytes *text;
    int64_t published_at, shared_until;
    uint64_t changes; /* the sandbox's, as of the report */

    struct report last_sample;
    struct cpu_reading reading;
    int64_t sampled_at; /* 0: never */
};

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault);

static void *create_metrics(void *sandbox) {
    struct metrics *metrics = g_new0(struct metrics, 1);
    metrics->pass = (struct gate_pass){sandbox, MUST_NOT_WAKE, .done = on_gate_passed};
    return metrics;
}

static void destroy_metrics(void *part) {
    g_autofree struct metrics *metrics = part;
    g_bytes_unref(metrics->text);
}

static const struct part_kind kind = {"metrics", create_metrics, destroy_metrics};

static void enter(struct metrics *metrics, enum probe_state state) {
    static const char *const names[] = {[PROBE_IDLE] = "idle",
                                        [PROBE_FIRST] = "probing",
                                        [PROBE_REPEATED] = "repeating",
                                        [PROBE_CONFIRMING] = "confirming"};
    metrics->state = state;
    trace("probe sandbox=%s state=%s", metrics->pass.sandbox->facts->id, names[state]);
}

static void announce_health(const struct metrics *metrics, const struct report *report) {
    const char *previous = metrics->text ? health_name(metrics->report.health) : NULL;
    if (g_strcmp0(previous, health_name(report->health)) != 0)
        events_announce(
            metrics->pass.sandbox, "health",
            (struct event_key[]){TEXT_KEY("health", health_name(report->health)),
                                 TEXT_KEY("previous_health", previous),
                                 TEXT_KEY("reason", *report->reason ? report->reason : NULL),
                                 {0}});
}

static void renew(struct metrics *metrics, int64_t shared_ms) {
    metrics->published_at = clock_ms();
    metrics->shared_until = metrics->published_at + shared_ms;
    metrics->changes = metrics->pass.sandbox->changes;
}

static void publish(struct metrics *metrics, const struct report *report, int64_t shared_ms) {
    announce_health(metrics, report);
    metrics->report = *report;
    g_bytes_unref(metrics->text);
    metrics->text = report_text(report);
    renew(metrics, shared_ms);
}

static void end_probing(struct metrics *metrics) {
    waiter_leave(&metrics->pass.waiter);
    timer_stop(&metrics->gate_deadline);
    enter(metrics, PROBE_IDLE);
    waitlist_wake(&metrics->sampled, NULL);
    sandbox_unref(metrics->pass.sandbox);
}

struct report metrics_trouble(const struct sandbox *sandbox, enum health health,
                              const char *reason) {
    struct report report = {.health = health, .figures = figures_unknown()};
    if (health != HEALTH_UNKNOWN || clock_ms() - sandbox->facts_at < FACTS_FRESH_MS)
        g_strlcpy(report.state, sandbox_state(sandbox), sizeof report.state);
    g_strlcpy(report.reason, reason, sizeof report.reason);
    return report;
}

bool metrics_take_sample(struct sandbox *sandbox, const char *text, size_t size, bool is_fed) {
    const struct account_settings *settings = &sandbox->account->settings;
    int64_t shared_ms = settings->metrics_ttl_ms;
    if (is_fed && (shared_ms > 0 || settings->watch_all))
        shared_ms = FED_SHARED_MS;
    struct metrics *metrics = part_get(&sandbox->parts, &kind, sandbox);
    struct report report = metrics_trouble(sandbox, HEALTH_OK, "");
    if (!sample_parse(text, size, &metrics->reading, &report.figures))
        return false;
    report.sampled_at = g_get_real_time() / G_USEC_PER_SEC;
    report_judge(&report);
    metrics->last_sample = report;
    metrics->sampled_at = clock_ms();
    publish(metrics, &report, shared_ms);
    return true;
}

void metrics_take_trouble(struct sandbox *sandbox, const struct report *report) {
    struct metrics *metrics = part_get(&sandbox->parts, &kind, sandbox);
    bool is_only_source = sandbox->account->settings.watch_all;
    if (!is_only_source && metrics_current(sandbox)) /* a probe may know more */
        return;
    if (metrics->text && report_has_same_health(report, &metrics->report))
        renew(metrics, is_only_source ? FED_SHARED_MS : 0);
    else
        publish(metrics, report, is_only_source ? FED_SHARED_MS : 0);
}

enum health metrics_health_of_phase(const struct sandbox *sandbox) {
    return sandbox->phase == SANDBOX_BROKEN || sandbox->phase == SANDBOX_GONE ? HEALTH_FAILED
                                                                              : HEALTH_ASLEEP;
}

static void end_in_trouble(struct metrics *metrics, enum health health, const struct fault *fault) {
    struct report report = metrics_trouble(metrics->pass.sandbox, health, fault->cause);
    if (health == HEALTH_UNKNOWN || health == HEALTH_UNRESPONSIVE)
        sandbox_report(metrics->pass.sandbox, "metrics", fault);
    publish(metrics, &report, metrics->pass.sandbox->account->settings.metrics_ttl_ms);
    end_probing(metrics);
}

static void on_gate_overdue(void *context) {
    struct metrics *metrics = context;
    struct fault fault;
    sandbox_explain_delay(metrics->pass.sandbox, &fault);
    end_in_trouble(metrics, HEALTH_UNKNOWN, &fault);
}

static void enter_gate(struct metrics *metrics) {
    timer_start(&metrics->gate_deadline, PROBE_TIMEOUT_MS, on_gate_overdue, metrics);
    gate_enter(&metrics->pass);
}

/* Not after a reset, a gateway's error or a refusal, which say nothing of the guest. */
static bool may_be_guests_fault(const struct metrics *metrics, const struct api_result *result) {
    if (!result->may_have_acted)
        return false;
    if (metrics->is_on_channel)
        return metrics->pass.sandbox->has_open_channel;
    return result->blames_guest || result->fault->code == ETIMEDOUT;
}

static void on_confirmed(struct waiter *waiter, const struct fault *fault) {
    struct metrics *metrics = CONTAINER_OF(waiter, struct metrics, pass.waiter);
    struct sandbox *sandbox = metrics->pass.sandbox;
    struct fault asleep;
    if (fault)
        end_in_trouble(metrics, HEALTH_UNKNOWN, fault);
    else if (!sandbox_is_running(sandbox, &asleep))
        end_in_trouble(metrics, metrics_health_of_phase(sandbox), &asleep);
    else
        end_in_trouble(metrics, HEALTH_UNRESPONSIVE, &metrics->silence);
}

/* A dead network looks the same as a dead guest, until the service answers something else. */
static void confirm(struct metrics *metrics, const struct fault *silence) {
    metrics->silence = *silence;
    metrics->pass.waiter.wake = on_confirmed;
    timer_start(&metrics->gate_deadline, PROBE_TIMEOUT_MS, on_gate_overdue, metrics);
    sandbox_refresh(metrics->pass.sandbox, 0, false, &metrics->pass.waiter);
}

static void on_probe_failed(struct metrics *metrics, const struct api_result *result) {
    struct sandbox *sandbox = metrics->pass.sandbox;
    const struct fault *fault = result->fault, *outage = api_status(sandbox->account->api).outage;
    bool state_is_stale =
        fault->code == EHOSTDOWN || fault->code == ENOENT || fault->code == ESTALE;
    if (state_is_stale && metrics->state == PROBE_FIRST) {
        enter(metrics, PROBE_REPEATED);
        sandbox_distrust_facts(sandbox);
        enter_gate(metrics);
    } else if (!outage && may_be_guests_fault(metrics, result)) {
        enter(metrics, PROBE_CONFIRMING);
        confirm(metrics, fault);
    } else {
        end_in_trouble(metrics, HEALTH_UNKNOWN, outage ? outage : fault);
    }
}

static void on_probed(void *context, struct api_result *result) {
    struct metrics *metrics = context;
    size_t size = 0;
    const char *output = result->output ? g_bytes_get_data(result->output, &size) : NULL;
    struct fault fault;
    if (result->fault) {
        on_probe_failed(metrics, result);
    } else if (output && !result->exit.timed_out && result->exit.code == 0 &&
               metrics_take_sample(metrics->pass.sandbox, output, size, false)) {
        end_probing(metrics);
    } else {
        fault_set(&fault, EIO, "look at the sandbox in a terminal", "the probe %s",
                  result->exit.timed_out ? "took over 5 s" : "failed in the guest");
        g_strlcpy(fault.request_id, result->request_id, sizeof fault.request_id);
        end_in_trouble(metrics, HEALTH_UNRESPONSIVE, &fault);
    }
}

static bool may_probe(void *context, struct fault *fault) {
    return gate_is_still_open(&((struct metrics *)context)->pass, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct metrics *metrics = CONTAINER_OF(pass, struct metrics, pass);
    struct sandbox *sandbox = pass->sandbox;
    timer_stop(&metrics->gate_deadline);
    if (fault) {
        end_in_trouble(metrics, pass->is_shut ? metrics_health_of_phase(sandbox) : HEALTH_UNKNOWN,
                       fault);
        return;
    }
    int64_t age = clock_ms() - metrics->sampled_at;
    if (age < READING_MIN_AGE_MS || age > READING_MAX_AGE_MS)
        metrics->reading.valid = false;
    struct api_terms terms = {on_probed, metrics,
                              MIN(PROBE_TIMEOUT_MS, sandbox->account->settings.timeout_ms),
                              .may_send = may_probe};
    metrics->is_on_channel = sandbox->has_open_channel;
    guest_probe(sandbox, !metrics->reading.valid, &terms);
}

bool metrics_is_shared(const struct sandbox *sandbox) {
    const struct metrics *metrics = part_find(&sandbox->parts, &kind);
    return metrics && metrics->changes == sandbox->changes && clock_ms() < metrics->shared_until;
}

void metrics_sample(struct sandbox *sandbox, struct waiter *waiter) {
    if (metrics_is_shared(sandbox)) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct metrics *metrics = part_get(&sandbox->parts, &kind, sandbox);
    waitlist_add(&metrics->sampled, waiter);
    if (metrics->state != PROBE_IDLE)
        return;
    enter(metrics, PROBE_FIRST);
    sandbox_ref(sandbox);
    enter_gate(metrics);
}

GBytes *metrics_text(const struct sandbox *sandbox) {
    const struct metrics *metrics = part_find(&sandbox->parts, &kind);
    return metrics ? metrics->text : NULL;
}

const struct report *metrics_report(const struct sandbox *sandbox) {
    const struct metrics *metrics = part_find(&sandbox->parts, &kind);
    return metrics && metrics->text ? &metrics->report : NULL;
}

const struct report *metrics_current(const struct sandbox *sandbox) {
    const struct metrics *metrics = part_find(&sandbox->parts, &kind);
    bool is_current =
        metrics && metrics->text && clock_ms() - metrics->published_at <= CURRENT_MS &&
        (!*metrics->report.state || g_str_equal(metrics->report.state, sandbox_state(sandbox)));
    return is_current ? &metrics->report : NULL;
}

bool metrics_of_moment(const struct sandbox *sandbox, struct report *report) {
    const struct report *current = metrics_current(sandbox);
    GBytes *sample = channel_health(sandbox, FED_SHARED_MS);
    *report = current ? *current : (struct report){.health = HEALTH_UNKNOWN};
    if (sample && sample_parse(g_bytes_get_data(sample, NULL), g_bytes_get_size(sample),
                               &(struct cpu_reading){0}, &report->figures))
        report_judge(report);
    return report->health == HEALTH_OK || report->health == HEALTH_WARNING;
}

const char *metrics_health_now(const struct sandbox *sandbox) {
    const struct report *report = metrics_current(sandbox);
    if (sandbox->phase != SANDBOX_RUNNING)
        return health_name(metrics_health_of_phase(sandbox));
    return report ? health_name(report->health) : NULL;
}

const struct report *metrics_last_sample(const struct sandbox *sandbox, int64_t *age_ms) {
    const struct metrics *metrics = part_find(&sandbox->parts, &kind);
    bool has_sample = metrics && metrics->sampled_at;
    *age_ms = has_sample ? clock_ms() - metrics->sampled_at : INT64_MAX;
    return has_sample ? &metrics->last_sample : NULL;
}
