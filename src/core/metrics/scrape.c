#include "miosafs/core/metrics/fleet.h"

#include "miosafs/core/metrics/metrics.h"
#include "miosafs/core/metrics/prometheus.h"
#include "miosafs/core/metrics/usage.h"

#include <errno.h>

#define SCRAPE_MS 4000
#define COSTS_MS 1000
#define PROBES_AT_ONCE 16
/* A slower probe runs on, but gives up its slot: stalled sandboxes must not keep others out. */
#define SLOT_MS 1000
/* A listing this fresh spares each probe its own question about the state. */
#define LISTING_FRESH_MS 1000

struct probe {
    struct waiter waiter;
    struct scrape *scrape;
    struct sandbox *sandbox; /* referenced */
    int64_t sample_age_ms, started_at;
};

struct scrape {
    struct account *account;
    struct waitlist done;
    struct waiter listed, costs_renewed;
    bool is_listed;
    struct timer deadline, next_step;
    GArray *probes; /* the oldest sample first; NULL until the first listing */
    guint started;
};

static void clear_probe(void *memory) {
    struct probe *probe = memory;
    waiter_leave(&probe->waiter);
    sandbox_unref(probe->sandbox);
}

static void finish(struct scrape *scrape) {
    g_datalist_remove_data(&scrape->account->parts, "scrape");
    waiter_leave(&scrape->listed);
    waiter_leave(&scrape->costs_renewed);
    g_clear_pointer(&scrape->probes, g_array_unref);
    timer_stop(&scrape->deadline);
    timer_stop(&scrape->next_step);
    waitlist_wake(&scrape->done, NULL);
    g_free(scrape);
}

static void on_deserted(struct waitlist *done) {
    finish(CONTAINER_OF(done, struct scrape, done));
}

static void on_deadline(void *context) {
    struct scrape *scrape = context;
    if (!scrape->is_listed) {
        struct fault fault;
        fault_set(&fault, ETIMEDOUT, "read .miosa/status for the link and the rate budget",
                  "no listing came in time, so this shows the last known");
        account_report(scrape->account, ".miosa/metrics.prom", &fault);
    }
    finish(scrape);
}

static void on_costs_renewed(struct waiter *costs_renewed,
                             const struct fault *unused G_GNUC_UNUSED) {
    finish(CONTAINER_OF(costs_renewed, struct scrape, costs_renewed));
}

static void renew_costs(struct scrape *scrape) {
    timer_start(&scrape->next_step, COSTS_MS, on_deadline, scrape);
    scrape->costs_renewed.wake = on_costs_renewed;
    usage_renew(scrape->account, true, &scrape->costs_renewed);
}

/* Half the budget is left alone, or a large fleet would starve its own next listing. */
static bool may_start_another(const struct scrape *scrape) {
    return scrape->started < scrape->probes->len && api_status(scrape->account->api).has_spare;
}

static void start_probes(void *context) {
    struct scrape *scrape = context;
    struct account *account = scrape->account;
    if (scrape->listed.list)
        return;
    if (may_start_another(scrape) && clock_ms() - account->listed_at >= LISTING_FRESH_MS &&
        scrape->probes->len - scrape->started > (guint)account->listed_pages) {
        account_refresh(account, LISTING_FRESH_MS, false, &scrape->listed);
        return;
    }
    int running = 0, slots = PROBES_AT_ONCE;
    for (guint i = 0; i < scrape->started || (slots > 0 && may_start_another(scrape)); i++) {
        struct probe *probe = &g_array_index(scrape->probes, struct probe, i);
        if (i == scrape->started) {
            scrape->started++;
            probe->started_at = clock_ms();
            metrics_sample(probe->sandbox, &probe->waiter);
        }
        running += probe->waiter.list != NULL;
        slots -= probe->waiter.list && clock_ms() - probe->started_at < SLOT_MS;
    }
    if (running > 0)
        timer_start(&scrape->next_step, SLOT_MS / 4, start_probes, scrape);
    else
        renew_costs(scrape);
}

static void on_sampled(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct scrape *scrape = CONTAINER_OF(waiter, struct probe, waiter)->scrape;
    timer_start(&scrape->next_step, 0, start_probes, scrape);
}

static int oldest_first(const void *left, const void *right) {
    int64_t left_age = ((const struct probe *)left)->sample_age_ms;
    int64_t right_age = ((const struct probe *)right)->sample_age_ms;
    return (left_age < right_age) - (left_age > right_age);
}

static GArray *list_probes(struct scrape *scrape) {
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(struct probe));
    g_array_set_clear_func(probes, clear_probe);
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(scrape->account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct sandbox *sandbox = sandboxes->pdata[i];
        if (sandbox->phase != SANDBOX_RUNNING)
            continue;
        struct probe probe = {
            .waiter.wake = on_sampled,
            .scrape = scrape,
            .sandbox = sandbox_ref(sandbox),
        };
        metrics_last_sample(sandbox, &probe.sample_age_ms);
        g_array_append_val(probes, probe);
    }
    g_array_sort(probes, oldest_first);
    return probes;
}

static void on_listed(struct waiter *listed, const struct fault *fault) {
    struct scrape *scrape = CONTAINER_OF(listed, struct scrape, listed);
    if (fault)
        account_report(scrape->account, ".miosa/metrics.prom", fault);
    scrape->is_listed = true;
    if (fault || scrape->account->settings.watch_all) {
        finish(scrape);
        return;
    }
    if (!scrape->account->settings.probe_all) {
        renew_costs(scrape);
        return;
    }
    if (!scrape->probes)
        scrape->probes = list_probes(scrape);
    start_probes(scrape);
}

void scrape_run(struct account *account, struct waiter *waiter) {
    struct scrape *scrape = g_datalist_get_data(&account->parts, "scrape");
    if (scrape) {
        waitlist_add(&scrape->done, waiter);
        return;
    }
    g_datalist_set_data(&account->parts, "scrape", scrape = g_new0(struct scrape, 1));
    scrape->account = account;
    scrape->done.deserted = on_deserted;
    scrape->listed.wake = on_listed;
    waitlist_add(&scrape->done, waiter);
    timer_start(&scrape->deadline, SCRAPE_MS, on_deadline, scrape);
    bool probes = account->settings.probe_all && !account->settings.watch_all;
    account_refresh(account, probes ? LISTING_FRESH_MS : FACTS_FRESH_MS, false, &scrape->listed);
}

static int64_t bytes_of_mb(int64_t megabytes) {
    return megabytes < 0 ? -1 : megabytes << 20;
}

GBytes *scrape_text(struct account *account) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(account);
    g_autofree struct prometheus_row *rows = g_new(struct prometheus_row, sandboxes->len);
    g_autofree struct api_usage *usages = g_new(struct api_usage, sandboxes->len);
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
            .health = metrics_health_now(sandbox),
            .usage = &usages[i],
        };
        usages[i] = usage_of(sandbox);
        const struct report *current = metrics_current(sandbox);
        if (!account->settings.watch_all || (current && current->sampled_at))
            rows[i].sample = metrics_last_sample(sandbox, &rows[i].sample_age_ms);
    }
    bool is_current = clock_ms() - account->listed_at < FACTS_FRESH_MS + SCRAPE_MS;
    struct api_usage usage = usage_of_account(account);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it overlooks g_autofree */
    return prometheus_text(rows, sandboxes->len,
                           is_current && api_status(account->api).link == LINK_UP, &usage);
}
