/* Listings: when one is needed, and what it changes in the tree. */
#include "cache.h"
#include "file.h"
#include "miosafs/core/guest/changes.h"
#include "request.h"
#include "walk.h"

#include <errno.h>
#include <string.h>

/* How long an open file's attributes go unchecked after a listing has failed. */
#define FAILURE_RESPITE_MS 5000
#define GUESSED_PATH_MAX 1024
/* With that many calls in one lease's time, asking this process costs more than all else. */
#define BURST 64
#define LEASE_MS 20
#define KERNEL_TICK_MS 10

struct refresh {
    struct ws_node *directory;
    GPtrArray *below; /* names: the path that was last taken from here, and so may be next */
    const struct ws_node *claimed[CLAIMS_MAX];
    struct ws_request *request;
    struct waitlist waiters;
    bool is_ahead;
};

static uint64_t expired_tick_of(const struct workspace *workspace) {
    return workspace->sandbox->files_expired_ticks[workspace->tree];
}

static bool is_recent(const struct ws_node *node, uint64_t asked) {
    return asked > MAX(expired_tick_of(node->workspace), node->directory->expired_tick);
}

static bool is_young(const struct ws_node *node) {
    const struct moment *listed = &node->directory->listed;
    return is_recent(node, listed->tick) && clock_ms() - listed->at < LISTING_FRESH_MS;
}

static bool is_watched(const struct ws_node *node) {
    const struct workspace *workspace = node->workspace;
    const struct ws_directory *directory = node->directory;
    return workspace_use(workspace) == FILES_LINKED && directory->watch &&
           directory->listed.tick > directory->expired_tick &&
           MAX(directory->listed.tick, workspace->heard_tick) > expired_tick_of(workspace);
}

bool ws_is_listed(const struct ws_node *node) {
    struct fault unused;
    return (is_watched(node) || is_young(node)) && sandbox_is_running(ws_sandbox(node), &unused);
}

void node_watch(struct ws_node *node, uint32_t watch) {
    GHashTable *watched = node->workspace->watched;
    struct ws_node *other = g_hash_table_lookup(watched, GUINT_TO_POINTER(watch));
    if (other)
        other->directory->watch = 0;
    g_hash_table_remove(watched, GUINT_TO_POINTER(node->directory->watch));
    if ((node->directory->watch = watch))
        g_hash_table_insert(watched, GUINT_TO_POINTER(watch), node);
}

/* Its listing lasts as an unwatched one does, or a busy directory would be listed for each call. */
void workspace_on_changed(void *context, uint32_t watch) {
    GHashTable *watched = ((struct workspace *)context)->watched;
    g_autoptr(GList) all = watch ? NULL : g_hash_table_get_values(watched);
    struct ws_node *node = g_hash_table_lookup(watched, GUINT_TO_POINTER(watch));
    if (node)
        node_watch(node, 0);
    for (const GList *link = all; link; link = link->next)
        node_watch(link->data, 0);
}

/* A reader keeps the file that it opened; a writer means to store under the name. */
static bool is_another_file(const struct ws_node *node, const struct inventory_entry *entry) {
    return (entry->stat.mode & S_IFMT) != (node->stat.mode & S_IFMT) ||
           (entry->stat.inode != node->stat.inode && file_is_only_read(node));
}

static void learn_entry(struct ws_node *directory, const char *name,
                        const struct inventory_entry *entry) {
    struct ws_node *node = ws_child(directory, name);
    if (!node || is_another_file(node, entry))
        node = node_add_child(directory, name, entry->stat.mode);
    node_learn(node, &entry->stat);
    g_free(node->target);
    node->target = g_strdup(entry->target);
}

static bool is_staged(const struct workspace *workspace, const char *name) {
    return g_hash_table_contains(workspace->staged, name);
}

static void learn(struct ws_node *directory, const struct inventory *inventory, uint64_t asked) {
    g_autoptr(GList) known = g_hash_table_get_values(ws_children(directory));
    for (const GList *link = known; link; link = link->next) {
        struct ws_node *node = link->data;
        if (!g_hash_table_contains(inventory->entries, node->name) && !file_is_dirty(node))
            node_detach(node);
    }
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, inventory->entries);
    for (void *name, *entry; g_hash_table_iter_next(&entries, &name, &entry);) {
        if (!is_staged(directory->workspace, name))
            learn_entry(directory, name, entry);
    }
    node_learn(directory, &inventory->self);
    directory->directory->listed = (struct moment){asked, clock_ms()};
    directory->directory->failed_at = 0;
    node_watch(directory, inventory->self.watch);
    cache_touch(directory);
}

static void learn_all(const struct refresh *refresh, const struct request_result *result) {
    struct ws_node *node = refresh->directory;
    for (guint i = 0; node && node->directory && i < result->inventories->len; i++) {
        /* One that has come into use since, unclaimed, may have been changed from here. */
        if (node->holds > 0 && node != refresh->claimed[i])
            return;
        if (result->sent.tick > node->directory->listed.tick)
            learn(node, result->inventories->pdata[i], result->sent.tick);
        node = i < refresh->below->len ? ws_child(node, refresh->below->pdata[i]) : NULL;
    }
}

static void on_listed(void *context, const struct request_result *result) {
    struct refresh *refresh = context;
    struct ws_node *node = refresh->directory;
    const struct fault *fault = result->fault;
    if (node->directory->refresh == refresh)
        node->directory->refresh = NULL;
    if (!fault) {
        node->workspace->heard_tick = MAX(node->workspace->heard_tick, result->sent.tick);
        learn_all(refresh, result);
    } else if (fault->code == ENOENT && node->parent) {
        node_doubt(node);
    } else if (fault->code != ECANCELED && !refresh->is_ahead) {
        node->directory->failed_at = clock_ms();
        ws_report(node, NULL, fault);
    }
    refresh->request = NULL;
    waitlist_wake(&refresh->waiters, fault);
    g_ptr_array_unref(refresh->below);
    g_free(refresh);
}

static void send_listing(void *context, struct ws_request *request) {
    const struct refresh *refresh = context;
    request_send(request, refresh->directory, (struct file_op){OP_LIST, .below = refresh->below});
}

static void on_deserted(struct waitlist *waiters) {
    struct refresh *refresh = CONTAINER_OF(waiters, struct refresh, waiters);
    if (refresh->directory->directory->refresh == refresh)
        refresh->directory->directory->refresh = NULL;
    request_cancel(refresh->request);
}

/* A path's directories expire together, so that one request had better list them all. */
static struct refresh *start_refresh(struct ws_node *directory, bool is_ahead) {
    struct refresh *refresh = g_new(struct refresh, 1);
    *refresh = (struct refresh){
        .directory = directory,
        .below = g_ptr_array_new_with_free_func(g_free),
        .waiters.deserted = on_deserted,
        .is_ahead = is_ahead,
    };
    struct request_spec spec = {.send = send_listing, .done = on_listed, .context = refresh};
    size_t length = 0;
    struct workspace *workspace = directory->workspace;
    struct ws_node *node = directory;
    for (size_t i = 0; node && node->directory; i++) {
        const char *wanted = node->directory->wanted;
        spec.claims[i] = (struct claim){node, CLAIM_LIST};
        refresh->claimed[i] = node;
        if (!wanted || is_ahead || i + 1 == CLAIMS_MAX ||
            (length += strlen(wanted)) > GUESSED_PATH_MAX)
            break;
        node = ws_child(node, wanted);
        if (node && node->directory && node->directory->watch &&
            node->directory->listed.tick > node->directory->expired_tick)
            break;
        g_ptr_array_add(refresh->below, g_strdup(wanted));
    }
    refresh->request = request_start(workspace, &spec);
    return refresh;
}

static bool will_be_fresh(const struct refresh *refresh) {
    struct moment sent;
    return refresh &&
           (!request_was_sent(refresh->request, &sent) || is_recent(refresh->directory, sent.tick));
}

void node_list_ahead(struct ws_node *node, struct waiter *waiter) {
    node->directory->refresh = start_refresh(node, true);
    waitlist_add(&node->directory->refresh->waiters, waiter);
}

static void list_now(struct ws_node *node, struct waiter *waiter) {
    struct ws_directory *directory = node->directory;
    if (!will_be_fresh(directory->refresh))
        directory->refresh = start_refresh(node, false);
    directory->refresh->is_ahead = false;
    waitlist_add(&directory->refresh->waiters, waiter);
}

void ws_refresh_children(struct ws_node *node, const char *wanted, struct waiter *waiter) {
    struct ws_directory *directory = node->directory;
    struct fault fault;
    if (wanted && g_strcmp0(wanted, directory->wanted) != 0) {
        g_free(directory->wanted);
        directory->wanted = g_strdup(wanted);
    }
    if (!node_is_reachable(node, &fault)) {
        waiter->wake(waiter, &fault);
        return;
    }
    bool is_listed = ws_is_listed(node);
    cache_touch(node);
    if (!is_listed)
        list_now(node, waiter);
    if (!is_listed || node->workspace->walk)
        walk_note_directory(node, false);
    if (is_listed)
        waiter->wake(waiter, NULL);
}

void ws_note_read(struct ws_node *directory) {
    walk_note_directory(directory, true);
}

int64_t ws_lease_ms(struct ws_node *node) {
    struct workspace *workspace = node->workspace;
    int64_t now = clock_ms();
    if (now - workspace->burst_at >= LEASE_MS) {
        workspace->burst =
            workspace->burst >= 2 * BURST && now - workspace->burst_at < 2 * LEASE_MS ? BURST : 0;
        workspace->burst_at = now;
    }
    if (++workspace->burst < BURST || node->file || workspace_use(workspace) != FILES_LINKED)
        return 0;
    changes_note_lease(workspace->sandbox, LEASE_MS + KERNEL_TICK_MS);
    return LEASE_MS;
}

/* The kernel asks before each read, and a copy that is here must stay readable. */
static bool would_hold_up_reading(const struct ws_node *node) {
    int64_t failed_at = node->parent->directory->failed_at;
    return ws_is_open(node) && ((failed_at && clock_ms() - failed_at < FAILURE_RESPITE_MS) ||
                                api_status(ws_sandbox(node)->account->api).only_reserve_left);
}

void ws_refresh_stat(struct ws_node *node, struct waiter *waiter) {
    if (!node->parent || !node_is_reachable(node, NULL) || file_is_dirty(node) ||
        (node->directory && ws_is_listed(node)) || would_hold_up_reading(node))
        waiter->wake(waiter, NULL);
    else if (node->directory && !is_young(node->parent)) /* its parent's watch misses its times */
        list_now(node->parent, waiter);
    else
        ws_refresh_children(node->parent, node->name, waiter);
}
