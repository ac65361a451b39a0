#include "miosafs/core/metrics.h"

#include <errno.h>

#define PROBE_TIMEOUT_MS 5000
/* Within these ages, the last reading of the CPU spares the probe its wait. */
#define READING_MIN_AGE_MS 200
#define READING_MAX_AGE_MS 10000

struct metrics {
    struct sandbox *sandbox; /* referenced while `sampling` */
    bool sampling, rechecked;
    struct waitlist sampled;
    struct waiter state_known;
    struct timer state_deadline;

    struct report report;
    GBytes *text;
    int64_t shared_until;

    struct report last_sample;
    struct cpu_reading reading;
    int64_t sampled_at; /* 0: never */
};

static void publish(struct metrics *metrics, const struct report *report) {
    struct sandbox *sandbox = metrics->sandbox;
    waiter_leave(&metrics->state_known);
    timer_stop(&metrics->state_deadline);
    metrics->report = *report;
    g_bytes_unref(metrics->text);
    metrics->text = report_text(report);
    metrics->shared_until = clock_ms() + sandbox->account->settings.metrics_ttl_ms;
    metrics->sampling = false;
    waitlist_wake(&metrics->sampled, NULL);
    sandbox_unref(sandbox);
}

static struct report blank_report(const struct sandbox *sandbox, enum health health) {
    struct report report = {.health = health, .figures = figures_unknown()};
    if (health != HEALTH_UNKNOWN || clock_ms() - sandbox->facts_at < FACTS_FRESH_MS)
        g_strlcpy(report.state, sandbox_state(sandbox), sizeof report.state);
    return report;
}

static void publish_trouble(struct metrics *metrics, enum health health,
                            const struct fault *fault) {
    struct report report = blank_report(metrics->sandbox, health);
    g_strlcpy(report.reason, fault->cause, sizeof report.reason);
    if (health == HEALTH_UNKNOWN || health == HEALTH_UNRESPONSIVE)
        sandbox_report(metrics->sandbox, "metrics", fault);
    publish(metrics, &report);
}

static void learn_state(struct metrics *metrics);

static void on_probe_failed(struct metrics *metrics, const struct fault *fault) {
    struct sandbox *sandbox = metrics->sandbox;
    struct api_status status = api_status(sandbox->account->api);
    bool state_is_stale =
        fault->code == EHOSTDOWN || fault->code == ENOENT || fault->code == ESTALE;
    if (state_is_stale && !metrics->rechecked) {
        metrics->rechecked = true;
        sandbox_distrust_facts(sandbox);
        learn_state(metrics);
    } else if (status.outage) {
        publish_trouble(metrics, HEALTH_UNKNOWN, status.outage);
    } else {
        bool was_not_asked = fault->code == EACCES || fault->code == EBUSY ||
                             fault->code == EDQUOT || fault->code == ESTALE;
        publish_trouble(metrics, was_not_asked ? HEALTH_UNKNOWN : HEALTH_UNRESPONSIVE, fault);
    }
}

static void on_probed(void *context, struct api_result *result) {
    struct metrics *metrics = context;
    if (result->fault) {
        on_probe_failed(metrics, result->fault);
        return;
    }
    struct report report = blank_report(metrics->sandbox, HEALTH_OK);
    size_t size;
    const char *output = g_bytes_get_data(result->output, &size);
    if (result->exit.timed_out || result->exit.code != 0 ||
        !probe_parse(output ? output : "", size, &metrics->reading, &report.figures)) {
        struct fault fault;
        fault_set(&fault, EIO, "look at the sandbox in a terminal", "the probe %s",
                  result->exit.timed_out ? "took over 5 s" : "failed in the guest");
        g_strlcpy(fault.request_id, result->request_id, sizeof fault.request_id);
        publish_trouble(metrics, HEALTH_UNRESPONSIVE, &fault);
        return;
    }
    report.sampled_at = g_get_real_time() / G_USEC_PER_SEC;
    report_judge(&report);
    metrics->last_sample = report;
    metrics->sampled_at = clock_ms();
    publish(metrics, &report);
}

static bool may_probe(void *context, struct fault *fault) {
    const struct sandbox *sandbox = ((struct metrics *)context)->sandbox;
    return sandbox_is_running(sandbox, fault) &&
           (clock_ms() - sandbox->facts_at < SEEN_RUNNING_MS ||
            fault_set(fault, ESTALE, "try again in a minute",
                      "the rate limit held the probe back until it might have woken the sandbox"));
}

static void on_state_known(struct waiter *waiter, const struct fault *fault) {
    struct metrics *metrics = CONTAINER_OF(waiter, struct metrics, state_known);
    struct sandbox *sandbox = metrics->sandbox;
    struct fault why;
    timer_stop(&metrics->state_deadline);
    if (fault) {
        publish_trouble(metrics, HEALTH_UNKNOWN, fault);
        return;
    }
    if (!sandbox_is_running(sandbox, &why)) {
        bool failed = sandbox->phase == SANDBOX_BROKEN || sandbox->phase == SANDBOX_GONE;
        publish_trouble(metrics, failed ? HEALTH_FAILED : HEALTH_ASLEEP, &why);
        return;
    }
    int64_t age = clock_ms() - metrics->sampled_at;
    if (age < READING_MIN_AGE_MS || age > READING_MAX_AGE_MS)
        metrics->reading.valid = false;
    api_exec(sandbox->account->api, sandbox->facts->id,
             &(struct api_exec){probe_command(!metrics->reading.valid), PROBE_TIMEOUT_MS / 1000},
             &(struct api_terms){
                 .done = on_probed,
                 .context = metrics,
                 .timeout_ms = MIN(PROBE_TIMEOUT_MS, sandbox->account->settings.timeout_ms),
                 .may_send = may_probe,
             });
}

static void on_state_overdue(void *context) {
    struct metrics *metrics = context;
    struct fault fault;
    api_call_explain_delay(metrics->sandbox->refresh, &fault);
    publish_trouble(metrics, HEALTH_UNKNOWN, &fault);
}

static void learn_state(struct metrics *metrics) {
    timer_start(&metrics->state_deadline, PROBE_TIMEOUT_MS, on_state_overdue, metrics);
    sandbox_refresh(metrics->sandbox, SEEN_RUNNING_REFRESH_MS, false, &metrics->state_known);
}

void metrics_sample(struct sandbox *sandbox, struct waiter *waiter) {
    if (!sandbox->metrics) {
        sandbox->metrics = g_new0(struct metrics, 1);
        sandbox->metrics->state_known.wake = on_state_known;
    }
    struct metrics *metrics = sandbox->metrics;
    if (clock_ms() < metrics->shared_until) {
        waiter->wake(waiter, NULL);
        return;
    }
    waitlist_add(&metrics->sampled, waiter);
    if (metrics->sampling)
        return;
    metrics->sampling = true;
    metrics->rechecked = false;
    metrics->sandbox = sandbox_ref(sandbox);
    learn_state(metrics);
}

GBytes *metrics_text(const struct sandbox *sandbox) {
    return sandbox->metrics ? sandbox->metrics->text : NULL;
}

const struct report *metrics_report(const struct sandbox *sandbox) {
    return metrics_text(sandbox) ? &sandbox->metrics->report : NULL;
}

const struct report *metrics_last_sample(const struct sandbox *sandbox, int64_t *age_ms) {
    const struct metrics *metrics = sandbox->metrics;
    bool has_sample = metrics && metrics->sampled_at;
    *age_ms = has_sample ? clock_ms() - metrics->sampled_at : INT64_MAX;
    return has_sample ? &metrics->last_sample : NULL;
}

void metrics_expire(struct metrics *metrics) {
    if (metrics)
        metrics->shared_until = 0;
}

void metrics_destroy(struct metrics *metrics) {
    if (metrics)
        g_bytes_unref(metrics->text);
    g_free(metrics);
}
