/* Listings: when one is needed, and what it changes in the tree. */
#include "errand.h"
#include "file.h"
#include "script.h"

#include <errno.h>
#include <string.h>

/* How long an open file's attributes go unchecked after a listing has failed. */
#define FAILURE_RESPITE_MS 5000
#define GUESSED_PATH_MAX 1024

struct refresh {
    struct ws_node *directory;
    GPtrArray *below; /* names: the path that was last taken from here, and so may be next */
    const struct ws_node *claimed[CLAIMS_MAX];
    struct errand *errand;
    struct waitlist waiters;
};

static bool is_recent(const struct ws_node *node, uint64_t asked) {
    return asked > MAX(ws_sandbox(node)->stirred_tick, node->directory->expired_tick);
}

static bool is_fresh(const struct ws_node *node) {
    const struct moment *listed = &node->directory->listed;
    struct fault unused;
    return is_recent(node, listed->tick) && clock_ms() - listed->at < LISTING_FRESH_MS &&
           sandbox_is_running(ws_sandbox(node), &unused);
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
}

static void learn_all(const struct refresh *refresh, const struct errand_result *result) {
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

static void on_listed(void *context, const struct errand_result *result) {
    struct refresh *refresh = context;
    struct ws_node *node = refresh->directory;
    const struct fault *fault = result->fault;
    if (node->directory->refresh == refresh)
        node->directory->refresh = NULL;
    if (!fault) {
        learn_all(refresh, result);
    } else if (fault->code == ENOENT && node->parent) {
        node_doubt(node);
    } else if (fault->code != ECANCELED) {
        node->directory->failed_at = clock_ms();
        ws_report(node, NULL, fault);
    }
    refresh->errand = NULL;
    waitlist_wake(&refresh->waiters, fault);
    g_ptr_array_unref(refresh->below);
    g_free(refresh);
}

static void send_listing(void *context, struct errand *errand) {
    const struct refresh *refresh = context;
    struct fault fault;
    if (node_is_reachable(refresh->directory, &fault))
        errand_run(errand, script_list(refresh->directory, refresh->below), 0);
    else
        errand_skip(errand, &fault);
}

static void on_deserted(struct waitlist *waiters) {
    struct refresh *refresh = CONTAINER_OF(waiters, struct refresh, waiters);
    if (refresh->directory->directory->refresh == refresh)
        refresh->directory->directory->refresh = NULL;
    errand_cancel(refresh->errand);
}

/* A path's directories expire together, so that one request had better list them all. */
static struct refresh *start_refresh(struct ws_node *directory) {
    struct refresh *refresh = g_new(struct refresh, 1);
    *refresh = (struct refresh){
        .directory = directory,
        .below = g_ptr_array_new_with_free_func(g_free),
        .waiters.deserted = on_deserted,
    };
    struct errand_plan plan = {.send = send_listing, .done = on_listed, .context = refresh};
    size_t length = 0;
    struct ws_node *node = directory;
    for (size_t i = 0; node && node->directory; i++) {
        const char *wanted = node->directory->wanted;
        plan.claims[i] = (struct claim){node, CLAIM_LIST};
        refresh->claimed[i] = node;
        if (!wanted || i + 1 == CLAIMS_MAX || (length += strlen(wanted)) > GUESSED_PATH_MAX)
            break;
        g_ptr_array_add(refresh->below, g_strdup(wanted));
        node = ws_child(node, wanted);
    }
    refresh->errand = errand_start(directory->workspace, &plan);
    return refresh;
}

static bool will_be_fresh(const struct refresh *refresh) {
    struct moment sent;
    return refresh &&
           (!errand_was_sent(refresh->errand, &sent) || is_recent(refresh->directory, sent.tick));
}

void ws_refresh_children(struct ws_node *node, const char *wanted, struct waiter *waiter) {
    struct directory *directory = node->directory;
    struct fault fault;
    if (wanted && g_strcmp0(wanted, directory->wanted) != 0) {
        g_free(directory->wanted);
        directory->wanted = g_strdup(wanted);
    }
    if (!node_is_reachable(node, &fault)) {
        waiter->wake(waiter, &fault);
    } else if (is_fresh(node)) {
        waiter->wake(waiter, NULL);
    } else {
        if (!will_be_fresh(directory->refresh))
            directory->refresh = start_refresh(node);
        waitlist_add(&directory->refresh->waiters, waiter);
    }
}

/* The kernel asks before each read, and a copy that is here must stay readable. */
static bool would_hold_up_reading(const struct ws_node *node) {
    int64_t failed_at = node->parent->directory->failed_at;
    return ws_is_open(node) && ((failed_at && clock_ms() - failed_at < FAILURE_RESPITE_MS) ||
                                api_status(ws_sandbox(node)->account->api).only_reserve_left);
}

void ws_refresh_stat(struct ws_node *node, struct waiter *waiter) {
    if (!node->parent || !node_is_reachable(node, NULL) || file_is_dirty(node) ||
        (node->directory && is_fresh(node)) || would_hold_up_reading(node))
        waiter->wake(waiter, NULL);
    else
        ws_refresh_children(node->parent, node->name, waiter);
}
