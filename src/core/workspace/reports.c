/* What the guest tells of its own changes, and which facts that keeps true. */
#include "file.h"
#include "miosafs/core/guest/changes.h"

#include <assert.h>

/* As in one listing. */
#define NAMES_MAX 1000000
#define RECENT_MS 1000

bool node_reports_names(const struct ws_node *node) {
    const struct ws_directory *directory = node->directory;
    return (directory->state == DIRECTORY_WATCHED || directory->state == DIRECTORY_PENDING) &&
           directory->listed.tick > directory->expired_tick;
}

/* A directory's watch misses its subdirectories' times, and writes through a file's other names. */
bool node_is_reported(const struct ws_node *node) {
    if (node->directory)
        return node_reports_names(node);
    return node->watch_epoch == node->workspace->watch_epoch ||
           (node->attached && (node->stat.links <= 1 || !S_ISREG(node->stat.mode)) &&
            node_reports_names(node->parent));
}

void node_watch(struct ws_node *node, uint32_t watch) {
    GHashTable *watched = node->workspace->watched;
    struct ws_node *other = g_hash_table_lookup(watched, GUINT_TO_POINTER(watch));
    if (other)
        node_watch(other, 0);
    assert(g_hash_table_lookup(watched, GUINT_TO_POINTER(node->directory->watch)) ==
           (node->directory->watch ? node : NULL));
    g_hash_table_remove(watched, GUINT_TO_POINTER(node->directory->watch));
    node->directory->state = watch ? DIRECTORY_WATCHED : DIRECTORY_UNWATCHED;
    if ((node->directory->watch = watch))
        g_hash_table_insert(watched, GUINT_TO_POINTER(watch), node);
}

/* A descriptor keeps the file that it opened. */
static bool is_another_file(const struct ws_node *node, const struct guest_stat *stat) {
    return (stat->mode & S_IFMT) != (node->stat.mode & S_IFMT) ||
           ((node->opens || node->pending) && node->true_number &&
            !guest_stat_is_same_file(&node->stat, stat));
}

bool node_learn_child(struct ws_node *directory, const char *name, const struct dir_entry *entry,
                      enum learning how, uint64_t asked) {
    struct ws_node *node = ws_child(directory, name);
    if (node_name_is_changing(directory, name)) {
        if (node && how == BY_MODIFICATION)
            node_note_rewritten(node);
        return how == BY_MODIFICATION;
    }
    if (!node || is_another_file(node, &entry->stat))
        node = node_add_child(directory, name, entry->stat.mode);
    if (how == BY_MODIFICATION)
        node->recent_reports = clock_ms() - node->learnt.at < RECENT_MS
                                   ? (uint8_t)MIN(node->recent_reports + 1, UINT8_MAX)
                                   : 1;
    g_free(node->target);
    node->target = g_strdup(entry->target);
    return node_learn(node, &entry->stat, how, asked);
}

static void unwatch_all(struct workspace *workspace) {
    g_autoptr(GList) all = g_hash_table_get_values(workspace->watched);
    for (const GList *link = all; link; link = link->next) {
        ((struct ws_node *)link->data)->directory->maker = 0;
        node_watch(link->data, 0);
    }
    workspace->watch_epoch++;
    workspace->expired_tick = workspace_now(workspace).tick;
}

void workspace_on_lost(struct file_listener *listener) {
    struct workspace *workspace = CONTAINER_OF(listener, struct workspace, listener);
    unwatch_all(workspace);
    files_lose_handles(workspace);
}

/* A report without attributes has no generation, and so is about all nodes with its number. */
static bool take_file_report(struct workspace *workspace, const struct file_report *report,
                             enum learning how) {
    const struct guest_stat *stat = &report->entry.stat;
    struct ws_node *first = node_find_inode(workspace, stat), *node = first;
    for (bool has_begun = false; node && (!has_begun || node != first);
         node = node->next_alias, has_begun = true) {
        if (report->kind > REPORT_MODIFIED) {
            node->is_in_place = false;
            node->watch_epoch = report->kind == REPORT_MOVED ? node->watch_epoch : 0;
            node->learnt.tick = node_is_reported(node) ? node->learnt.tick : 0;
        } else if (S_ISREG(stat->mode) && S_ISREG(node->stat.mode) &&
                   guest_stat_is_same_file(&node->stat, stat) && (node->attached || node->opens)) {
            return node_learn(node, stat, how, workspace_now(workspace).tick);
        }
    }
    return false;
}

static bool take_name_report(struct ws_node *directory, const struct file_report *report,
                             enum learning how) {
    struct ws_node *child = ws_child(directory, report->name);
    if (report->kind != REPORT_GONE)
        return node_learn_child(directory, report->name, &report->entry, how,
                                workspace_now(directory->workspace).tick);
    if (!child || node_name_is_changing(directory, report->name))
        return false;
    node_detach(child);
    return true;
}

static bool take_directory_report(struct ws_node *node, const struct file_report *report,
                                  enum learning how) {
    struct ws_directory *directory = node->directory;
    bool is_about_itself = g_str_equal(report->name, ".");
    if (report->kind > REPORT_GONE || g_hash_table_size(directory->children) > NAMES_MAX) {
        node_expire_listing(node);
        node->learnt.tick = 0;
        if (report->kind == REPORT_MUTED)
            directory->state = DIRECTORY_MUTED;
        else
            node_watch(node, 0);
        return true;
    }
    if (is_about_itself && S_ISDIR(report->entry.stat.mode))
        node_learn(node, &report->entry.stat, BY_LOOKING, workspace_now(node->workspace).tick);
    return !is_about_itself && take_name_report(node, report, how);
}

/* The node that a report is about, or else its directory, or else the root. */
static void trace_report(const struct workspace *workspace, const struct ws_node *directory,
                         const struct file_report *report) {
    static const char *const kinds[] = {"seen",  "modified",  "gone",         "muted",
                                        "moved", "unwatched", "all_unwatched"};
    const struct ws_node *node = directory ? ws_child(directory, report->name)
                                 : report->kind != REPORT_ALL_UNWATCHED
                                     ? node_find_inode(workspace, &report->entry.stat)
                                     : NULL;
    node = node ? node : directory ? directory : workspace->root;
    trace_node("report", node, "kind=%s", kinds[report->kind]);
}

void workspace_on_report(struct file_listener *listener, const struct file_report *report) {
    struct workspace *workspace = CONTAINER_OF(listener, struct workspace, listener);
    struct ws_node *directory =
        g_hash_table_lookup(workspace->watched, GUINT_TO_POINTER(report->watch));
    enum learning how = report->kind == REPORT_MODIFIED ? BY_MODIFICATION : BY_LOOKING;
    if (report->kind == REPORT_ALL_UNWATCHED)
        unwatch_all(workspace);
    else if (report->watch ? !directory || !take_directory_report(directory, report, how)
                           : !take_file_report(workspace, report, how))
        return;
    if (trace_is_on)
        trace_report(workspace, directory, report);
    changes_suspend_leases(workspace->sandbox);
    if (directory)
        directory->directory->maker = 0;
}
