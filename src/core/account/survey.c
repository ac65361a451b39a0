#include "miosafs/core/survey.h"

#include "miosafs/core/metrics.h"
#include "miosafs/core/prometheus.h"

#include <errno.h>

#define SURVEY_MS 4000
#define PROBES_AT_ONCE 16
/* A slower probe runs on, but gives up its place: stalled sandboxes must not keep others out. */
#define PLACE_MS 1000
/* A listing this fresh spares each probe its own question about the state. */
#define LISTING_FRESH_MS 1000

struct probe {
    struct waiter waiter;
    struct survey *survey;
    struct sandbox *sandbox; /* referenced */
    int64_t sample_age_ms, started_at;
};

struct survey {
    struct account *account;
    struct waitlist done;
    struct waiter listed;
    struct timer deadline, next_probes;
    GArray *probes; /* the oldest sample first; NULL until the first listing */
    guint started;
};

static void clear_probe(void *memory) {
    struct probe *probe = memory;
    waiter_leave(&probe->waiter);
    sandbox_unref(probe->sandbox);
}

static void finish(struct survey *survey) {
    survey->account->survey = NULL;
    waiter_leave(&survey->listed);
    g_clear_pointer(&survey->probes, g_array_unref);
    timer_stop(&survey->deadline);
    timer_stop(&survey->next_probes);
    waitlist_wake(&survey->done, NULL);
    g_free(survey);
}

static void on_deserted(struct waitlist *done) {
    finish(CONTAINER_OF(done, struct survey, done));
}

static void on_deadline(void *context) {
    struct survey *survey = context;
    if (!survey->probes) {
        struct fault fault;
        fault_set(&fault, ETIMEDOUT, "read .miosa/status for the link and the rate budget",
                  "no listing came in time, so this shows the last known");
        account_report(survey->account, ".miosa/metrics.prom", &fault);
    }
    finish(survey);
}

/* Half the budget is left alone, or a large fleet would starve its own next listing. */
static bool may_start_another(const struct survey *survey) {
    struct api_status status = api_status(survey->account->api);
    return survey->started < survey->probes->len &&
           (status.rate_limit == 0 || status.rate_remaining > status.rate_limit / 2);
}

static void start_probes(void *context) {
    struct survey *survey = context;
    struct account *account = survey->account;
    if (survey->listed.list)
        return;
    if (may_start_another(survey) && clock_ms() - account->listed_at >= LISTING_FRESH_MS &&
        survey->probes->len - survey->started > (guint)account->listed_pages) {
        account_refresh(account, LISTING_FRESH_MS, false, &survey->listed);
        return;
    }
    int running = 0, places = PROBES_AT_ONCE;
    for (guint i = 0; i < survey->started || (places > 0 && may_start_another(survey)); i++) {
        struct probe *probe = &g_array_index(survey->probes, struct probe, i);
        if (i == survey->started) {
            survey->started++;
            probe->started_at = clock_ms();
            metrics_sample(probe->sandbox, &probe->waiter);
        }
        running += probe->waiter.list != NULL;
        places -= probe->waiter.list && clock_ms() - probe->started_at < PLACE_MS;
    }
    if (running > 0)
        timer_start(&survey->next_probes, PLACE_MS / 4, start_probes, survey);
    else
        finish(survey);
}

static void on_sampled(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct survey *survey = CONTAINER_OF(waiter, struct probe, waiter)->survey;
    timer_start(&survey->next_probes, 0, start_probes, survey);
}

static int oldest_first(const void *left, const void *right) {
    int64_t left_age = ((const struct probe *)left)->sample_age_ms;
    int64_t right_age = ((const struct probe *)right)->sample_age_ms;
    return (left_age < right_age) - (left_age > right_age);
}

static GArray *plan_probes(struct survey *survey) {
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(struct probe));
    g_array_set_clear_func(probes, clear_probe);
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(survey->account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (sandbox->phase != SANDBOX_RUNNING)
            continue;
        struct probe probe = {
            .waiter.wake = on_sampled,
            .survey = survey,
            .sandbox = sandbox_ref(sandbox),
        };
        metrics_last_sample(sandbox, &probe.sample_age_ms);
        g_array_append_val(probes, probe);
    }
    g_array_sort(probes, oldest_first);
    return probes;
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    struct survey *survey = CONTAINER_OF(listed, struct survey, listed);
    if (fault)
        account_report(survey->account, ".miosa/metrics.prom", fault);
    if (fault || !survey->account->settings.probe_all) {
        finish(survey);
        return;
    }
    if (!survey->probes)
        survey->probes = plan_probes(survey);
    start_probes(survey);
}

void survey_run(struct account *account, struct waiter *waiter) {
    if (account->survey) {
        waitlist_add(&account->survey->done, waiter);
        return;
    }
    struct survey *survey = account->survey = g_new0(struct survey, 1);
    survey->account = account;
    survey->done.deserted = on_deserted;
    survey->listed.wake = on_listed;
    waitlist_add(&survey->done, waiter);
    timer_start(&survey->deadline, SURVEY_MS, on_deadline, survey);
    account_refresh(account, account->settings.probe_all ? LISTING_FRESH_MS : FACTS_FRESH_MS, false,
                    &survey->listed);
}

static int64_t bytes_of_mb(int64_t megabytes) {
    return megabytes < 0 ? -1 : megabytes << 20;
}

GBytes *survey_text(struct account *account) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    g_autofree struct prometheus_row *rows = g_new(struct prometheus_row, sandboxes->len);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        const struct api_sandbox *facts = sandbox->facts;
        rows[i] = (struct prometheus_row){
            .name = sandbox_directory(sandbox),
            .id = facts->id,
            .state = facts->state,
            .size = facts->size,
            .cpu_count = facts->cpu_count,
            .memory_bytes = bytes_of_mb(facts->memory_mb),
            .disk_bytes = bytes_of_mb(facts->disk_size_mb),
            .time_left_ms = sandbox_time_left_ms(sandbox),
            .latest = metrics_report(sandbox),
        };
        rows[i].sample = metrics_last_sample(sandbox, &rows[i].sample_age_ms);
    }
    bool is_current = clock_ms() - account->listed_at < FACTS_FRESH_MS + SURVEY_MS;
    return prometheus_text(rows, sandboxes->len,
                           is_current && api_status(account->api).link == LINK_UP);
}
