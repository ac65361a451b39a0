/* A sandbox's directory. */
#include "miosafs/base/text.h"
#include "miosafs/core/env/env.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/lifecycle/lifecycle.h"
#include "miosafs/core/metrics/feed.h"
#include "miosafs/core/metrics/metrics.h"
#include "miosafs/core/metrics/usage.h"
#include "miosafs/core/ports/ports.h"
#include "miosafs/core/ports/reverse.h"
#include "miosafs/fs/ctl.h"

static void fetch_metrics(const struct place *place, bool may_block G_GNUC_UNUSED,
                          struct bytes_waiter *waiter) {
    if (place->fs->account->settings.watch_all)
        feed_await_report(place->sandbox, &waiter->waiter);
    else
        metrics_sample(place->sandbox, &waiter->waiter);
}

static GBytes *metrics_lines(const struct place *place) {
    GBytes *text = metrics_text(place->sandbox);
    return text ? g_bytes_ref(text) : NULL;
}

static GBytes *metrics_json(const struct place *place) {
    const struct report *report = metrics_report(place->sandbox);
    return report ? report_json(report) : NULL;
}

/* The next sample may be longer. */
static int64_t metrics_size(const struct place *place) {
    g_autoptr(GBytes) text = metrics_is_shared(place->sandbox) ? place->entry->text(place) : NULL;
    return text ? (int64_t)g_bytes_get_size(text) : -1;
}

static void fetch_env(const struct place *place, bool may_block G_GNUC_UNUSED,
                      struct bytes_waiter *waiter) {
    env_load(sandbox_env(place->sandbox), &waiter->waiter);
}

static GBytes *env_lines(const struct place *place) {
    GBytes *text = place->sandbox->env ? env_text(place->sandbox->env) : NULL;
    return text ? g_bytes_ref(text) : NULL;
}

static void fetch_facts(const struct place *place, bool may_block G_GNUC_UNUSED,
                        struct bytes_waiter *waiter) {
    sandbox_refresh(place->sandbox, FACTS_FRESH_MS, false, &waiter->waiter);
}

static bool is_connected(const struct place *place) {
    return place->sandbox->has_open_channel;
}

static GBytes *status_lines(const struct place *place) {
    GString *out = g_string_new(NULL);
    sandbox_append_status(place->sandbox, out);
    channel_append_status(place->sandbox, out);
    text_append_field(out, "write_behind", "%d", changes_use_write_behind(place->sandbox));
    error_log_append_late(&place->sandbox->errors, out);
    return g_string_free_to_bytes(out);
}

static GBytes *status_json(const struct place *place) {
    return sandbox_status_json(place->sandbox);
}

static GBytes *errors_text(const struct place *place) {
    return error_log_text(&place->sandbox->errors);
}

static void fetch_usage(const struct place *place, bool may_block G_GNUC_UNUSED,
                        struct bytes_waiter *waiter) {
    usage_refresh(place->sandbox, &waiter->waiter);
}

static GBytes *usage_lines(const struct place *place) {
    return usage_text(place->sandbox);
}

/* A search opens without blocking, and must not be activity. */
static void fetch_processes(const struct place *place, bool may_block,
                            struct bytes_waiter *waiter) {
    processes_list(place->sandbox, may_block, waiter);
}

static void fetch_ports(const struct place *place, bool may_block, struct bytes_waiter *waiter) {
    ports_list(place->sandbox, may_block, waiter);
}

static GBytes *reverses_table(const struct place *place) {
    return reverses_text(place->sandbox);
}

static void fetch_snapshots(const struct place *place, bool may_block G_GNUC_UNUSED,
                            struct bytes_waiter *waiter) {
    lifecycle_list_snapshots(place->sandbox, waiter);
}

static const struct directory sandbox_files = {
    .entries =
        (const struct entry[]){
            {.name = "metrics",
             .is_cached = true,
             .fetch = fetch_metrics,
             .text = metrics_lines,
             .size = metrics_size},
            {.name = "metrics.json",
             .is_cached = true,
             .fetch = fetch_metrics,
             .text = metrics_json,
             .size = metrics_size},
            {.name = "env",
             .fetch = fetch_env,
             .text = env_lines,
             .stat_fetches = true,
             .sink = &env_sink},
            {.name = "status",
             .fetch = fetch_facts,
             .is_known = is_connected,
             .text = status_lines},
            {.name = "status.json", .fetch = fetch_facts, .text = status_json},
            {.name = "errors", .text = errors_text},
            {.name = "usage", .fetch = fetch_usage, .text = usage_lines, .size = size_unknown},
            {.name = "processes", .fetch = fetch_processes},
            {.name = "ports", .fetch = fetch_ports},
            {.name = "reverses", .text = reverses_table},
            {.name = "snapshots", .fetch = fetch_snapshots},
            {CTL_ENTRY(sandbox_verbs)},
            {.name = "pty", .is_cached = true, .directory = &pty_directory},
            {.name = "exec", .is_cached = true, .directory = &exec_directory},
            {.name = "tcp", .is_cached = true, .directory = &tcp_directory},
            {.name = "workspace", .is_cached = true, .link = link_to_unlisted},
            {.name = "rootfs", .is_cached = true, .link = link_to_unlisted},
            {.name = "watch", .is_cached = true, .link = link_to_unlisted},
            {.name = ".watch",
             .is_cached = true,
             .is_unlisted = true,
             .directory = &watch_directory},
            {.name = "browser", .is_cached = true, .link = link_to_unlisted},
            {.name = ".browser",
             .is_cached = true,
             .is_unlisted = true,
             .directory = &browser_directory},
            {0},
        },
};

const struct entry sandbox_entry = {.is_cached = true, .directory = &sandbox_files};
