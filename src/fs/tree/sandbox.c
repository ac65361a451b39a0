/* A sandbox's directory. */
#include "miosafs/core/env.h"
#include "miosafs/core/metrics.h"
#include "miosafs/fs/ctl.h"

static void fetch_metrics(const struct place *place, bool may_block G_GNUC_UNUSED,
                          struct text_waiter *waiter) {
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

static void fetch_env(const struct place *place, bool may_block G_GNUC_UNUSED,
                      struct text_waiter *waiter) {
    env_load(sandbox_env(place->sandbox), &waiter->waiter);
}

static GBytes *env_lines(const struct place *place) {
    GBytes *text = place->sandbox->env ? env_text(place->sandbox->env) : NULL;
    return text ? g_bytes_ref(text) : NULL;
}

static void fetch_facts(const struct place *place, bool may_block G_GNUC_UNUSED,
                        struct text_waiter *waiter) {
    sandbox_refresh(place->sandbox, FACTS_FRESH_MS, false, &waiter->waiter);
}

static GBytes *status_lines(const struct place *place) {
    return sandbox_status_text(place->sandbox);
}

static GBytes *status_json(const struct place *place) {
    return sandbox_status_json(place->sandbox);
}

static GBytes *errors_text(const struct place *place) {
    return error_log_text(&place->sandbox->errors);
}

static char *link_to_workspace(const struct place *place G_GNUC_UNUSED) {
    return g_strdup(".workspace");
}

static const struct directory sandbox_files = {
    .entries =
        (const struct entry[]){
            {.name = "metrics", .is_cached = true, .fetch = fetch_metrics, .text = metrics_lines},
            {.name = "metrics.json",
             .is_cached = true,
             .fetch = fetch_metrics,
             .text = metrics_json},
            {.name = "env", .fetch = fetch_env, .text = env_lines, .sink = &env_sink},
            {.name = "status", .fetch = fetch_facts, .text = status_lines},
            {.name = "status.json", .fetch = fetch_facts, .text = status_json},
            {.name = "errors", .text = errors_text},
            {CTL_ENTRY(sandbox_verbs)},
            {.name = "pty", .is_cached = true, .directory = &pty_directory},
            {.name = "exec", .is_cached = true, .directory = &exec_directory},
            {.name = "workspace", .link = link_to_workspace},
            {0},
        },
};

const struct entry sandbox_entry = {.is_cached = true, .directory = &sandbox_files};
