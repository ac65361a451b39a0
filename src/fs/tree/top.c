/* The mount's top directory, and .miosa/. */
#include "miosafs/core/metrics/fleet.h"
#include "miosafs/core/metrics/usage.h"
#include "miosafs/fs/ctl.h"

static GBytes *status_text(const struct place *place) {
    return account_status_text(place->fs->account);
}

static GBytes *errors_text(const struct place *place) {
    return error_log_text(&place->fs->account->errors);
}

static void fetch_scrape(const struct place *place, bool may_block G_GNUC_UNUSED,
                         struct bytes_waiter *waiter) {
    scrape_run(place->fs->account, &waiter->waiter);
}

static GBytes *prometheus_text(const struct place *place) {
    return scrape_text(place->fs->account);
}

static void fetch_listing(const struct place *place, bool may_block G_GNUC_UNUSED,
                          struct bytes_waiter *waiter) {
    account_refresh(place->fs->account, FACTS_FRESH_MS, false, &waiter->waiter);
}

static GBytes *sandboxes_text(const struct place *place) {
    return fleet_text(place->fs->account);
}

static void fetch_usage(const struct place *place, bool may_block G_GNUC_UNUSED,
                        struct bytes_waiter *waiter) {
    usage_refresh_account(place->fs->account, &waiter->waiter);
}

static GBytes *usage_lines(const struct place *place) {
    return usage_account_text(place->fs->account);
}

const struct directory mount_directory = {
    .entries =
        (const struct entry[]){
            {.name = "help", .parent = ".miosa", .text = help_text},
            {.name = "status", .parent = ".miosa", .text = status_text},
            {.name = "errors", .parent = ".miosa", .text = errors_text},
            {CTL_ENTRY(mount_verbs), .parent = ".miosa"},
            {.name = "metrics.prom",
             .parent = ".miosa",
             .is_public = true,
             .fetch = fetch_scrape,
             .text = prometheus_text,
             .size = size_unknown},
            {.name = "sandboxes",
             .parent = ".miosa",
             .fetch = fetch_listing,
             .text = sandboxes_text,
             .size = size_unknown},
            {.name = "usage",
             .parent = ".miosa",
             .fetch = fetch_usage,
             .text = usage_lines,
             .size = size_unknown},
            {.name = "watch", .parent = ".miosa", .is_cached = true, .link = link_to_unlisted},
            {.name = ".watch",
             .parent = ".miosa",
             .is_unlisted = true,
             .directory = &mount_watch_directory},
            {0},
        },
};

static char *link_to_directory(const struct place *place) {
    return g_strdup(sandbox_directory(place->sandbox));
}

static const struct entry id_entry = {.link = link_to_directory};

static bool find_sandbox(const struct place *root, const char *name, struct place *child) {
    struct sandbox *named = account_find_name(root->fs->account, name);
    struct sandbox *sandbox = named ? named : account_find_id(root->fs->account, name);
    if (!sandbox)
        return false;
    *child = (struct place){root->fs, named ? &sandbox_entry : &id_entry,
                            .sandbox = sandbox_ref(sandbox)};
    /* A destroyed sandbox's id must not lead to the new one that has taken its name. */
    if (place_check(child) == 0)
        return true;
    place_finish(child);
    *child = (struct place){0};
    return false;
}

static void list_sandboxes(const struct place *root, GArray *children) {
    g_autoptr(GPtrArray) sandboxes = account_sandboxes(root->fs->account);
    for (guint i = 0; i < sandboxes->len; i++) {
        struct place child = {root->fs, &sandbox_entry, .sandbox = sandboxes->pdata[i]};
        g_array_append_val(children, child);
    }
}

static const struct directory root_directory = {
    .entries =
        (const struct entry[]){
            {.name = ".miosa", .is_public = true, .is_cached = true, .directory = &mount_directory},
            {0},
        },
    .find = find_sandbox,
    .list = list_sandboxes,
};

const struct entry root_entry = {.name = "", .is_public = true, .directory = &root_directory};
