#include "miosafs/core/survey.h"

#include "miosafs/core/metrics.h"
#include "miosafs/core/prometheus.h"

#define SURVEY_MS 4500
#define PROBES_AT_ONCE 16

struct probe_slot {
    struct waiter waiter;
    struct survey *survey;
};

struct survey {
    struct account *account;
    struct waitlist done;
    struct waiter listed;
    struct timer deadline, next_probes;
    GPtrArray *queue; /* referenced; the oldest sample last */
    struct probe_slot slots[PROBES_AT_ONCE];
};

static void finish(void *context) {
    struct survey *survey = context;
    survey->account->survey = NULL;
    waiter_leave(&survey->listed);
    for (int i = 0; i < PROBES_AT_ONCE; i++)
        waiter_leave(&survey->slots[i].waiter);
    timer_stop(&survey->deadline);
    timer_stop(&survey->next_probes);
    waitlist_wake(&survey->done, NULL);
    g_ptr_array_unref(survey->queue);
    g_free(survey);
}

static void on_deserted(struct waitlist *done) {
    finish(CONTAINER_OF(done, struct survey, done));
}

static void start_probes(void *context) {
    struct survey *survey = context;
    GPtrArray *queue = survey->queue;
    bool any_running = false;
    for (int i = 0; i < PROBES_AT_ONCE; i++) {
        struct waiter *waiter = &survey->slots[i].waiter;
        while (!waiter->list && queue->len > 0 &&
               !api_status(survey->account->api).only_reserve_left) {
            metrics_sample(queue->pdata[queue->len - 1], waiter);
            g_ptr_array_remove_index(queue, queue->len - 1);
        }
        any_running |= waiter->list != NULL;
    }
    if (!any_running)
        finish(survey);
}

static void on_sampled(struct waiter *waiter, const struct fault *unused) {
    (void)unused;
    struct survey *survey = CONTAINER_OF(waiter, struct probe_slot, waiter)->survey;
    timer_start(&survey->next_probes, 0, start_probes, survey);
}

static int newest_first(const void *left, const void *right) {
    int64_t left_age, right_age;
    metrics_last_sample(*(struct sandbox *const *)left, &left_age);
    metrics_last_sample(*(struct sandbox *const *)right, &right_age);
    return (left_age > right_age) - (left_age < right_age);
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    struct survey *survey = CONTAINER_OF(listed, struct survey, listed);
    struct account *account = survey->account;
    if (fault)
        account_report(account, ".miosa/metrics.prom", fault);
    if (!fault && account->settings.probe_all) {
        g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
        for (guint i = 0; i < sandboxes->len; i++) {
            struct sandbox *sandbox = sandboxes->pdata[i];
            if (sandbox->phase == SANDBOX_RUNNING)
                g_ptr_array_add(survey->queue, sandbox_ref(sandbox));
        }
        g_ptr_array_sort(survey->queue, newest_first);
    }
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
    survey->queue = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    for (int i = 0; i < PROBES_AT_ONCE; i++)
        survey->slots[i] = (struct probe_slot){.waiter.wake = on_sampled, .survey = survey};
    waitlist_add(&survey->done, waiter);
    timer_start(&survey->deadline, SURVEY_MS, finish, survey);
    /* A fresh listing spares each probe its own question about the state. */
    account_refresh(account, account->settings.probe_all ? 1000 : FACTS_FRESH_MS, false,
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
        };
        rows[i].sample = metrics_last_sample(sandbox, &rows[i].sample_age_ms);
    }
    bool is_current = clock_ms() - account->listed_at < FACTS_FRESH_MS + SURVEY_MS;
    return prometheus_text(rows, sandboxes->len,
                           is_current && api_status(account->api).link == LINK_UP);
}
