/* Changes to directories: making, removing and renaming. Each is one request. */
#include "file.h"
#include "miosafs/core/workspace/links.h"
#include "request.h"

#include <errno.h>
#include <string.h>

struct change {
    struct ws_node *node;
    struct ws_node *place; /* of a rename: what it replaces, or a detached stand-in */
    bool may_replace;
    struct waiter stored;
    struct ws_request *request;
    struct waitlist waiters;
};

static void destroy(struct change *change) {
    ws_release(change->place);
    ws_release(change->node);
    g_free(change);
}

static void on_deserted(struct waitlist *waiters) {
    struct change *change = CONTAINER_OF(waiters, struct change, waiters);
    if (change->request) {
        request_cancel(change->request);
    } else {
        waiter_leave(&change->stored);
        destroy(change);
    }
}

/* Takes a hold on `node`. */
static struct change *begin(struct ws_node *node, struct waiter *waiter) {
    struct change *change = g_new(struct change, 1);
    *change = (struct change){.node = node, .waiters.deserted = on_deserted};
    waitlist_add(&change->waiters, waiter);
    return change;
}

static void end(struct change *change, const struct fault *fault) {
    if (fault) {
        node_doubt(change->node);
        if (change->place)
            node_doubt(change->place);
        ws_report(change->node, NULL, fault);
    }
    waitlist_wake(&change->waiters, fault);
    destroy(change);
}

static void start(struct change *change, enum claim_kind kind,
                  void (*send)(void *, struct ws_request *),
                  void (*done)(void *, const struct request_result *)) {
    struct request_spec spec = {
        .claims = {{change->node, kind}, {change->place, kind}},
        .reserved = change->place != NULL,
        .send = send,
        .done = done,
        .context = change,
    };
    change->request = request_start(change->node->workspace, &spec);
}

static void send_make(void *context, struct ws_request *request) {
    struct ws_node *node = ((struct change *)context)->node;
    request_send(request, node, (struct file_op){OP_MAKE, .target = node->target});
}

static void on_made(void *context, const struct request_result *result) {
    struct change *change = context;
    struct ws_node *node = change->node;
    if (!result->fault) {
        node_attach(node);
        node_learn_change(node, result->inventory);
        const struct inventory_entry *entry =
            result->inventory ? g_hash_table_lookup(result->inventory->entries, node->name) : NULL;
        if (node->target && entry && entry->target) { /* the guest has resolved any inner `..` */
            g_free(node->target);
            node->target = g_strdup(entry->target);
        }
        if (node->directory) {
            node->directory->listed = (struct moment){result->sent.tick, clock_ms()};
            node_watch(node, node->stat.watch);
        }
    }
    end(change, result->fault);
}

void ws_make_directory(struct ws_node *parent, const char *name, mode_t mode,
                       struct waiter *waiter) {
    struct ws_node *node = node_create(parent, name, S_IFDIR | (mode & ALLPERMS));
    start(begin(node, waiter), CLAIM_CHANGE, send_make, on_made);
}

void ws_make_link(struct ws_node *parent, const char *name, const char *target,
                  struct waiter *waiter) {
    struct ws_node *node = node_create(parent, name, S_IFLNK | ACCESSPERMS);
    node->target = link_guest_target(target);
    node->stat.size = (int64_t)strlen(node->target);
    start(begin(node, waiter), CLAIM_CHANGE, send_make, on_made);
}

/* The guest cannot know of a file that has not been stored yet. */
static bool may_go(const struct ws_node *node, struct fault *fault) {
    if (!node->directory)
        return true;
    GHashTableIter children;
    g_hash_table_iter_init(&children, ws_children(node));
    for (void *child; g_hash_table_iter_next(&children, NULL, &child);) {
        if (file_is_dirty(child))
            return fault_set(fault, ENOTEMPTY, "empty it first", "a file in it is being written");
    }
    return true;
}

static void note_removed(struct ws_node *node) {
    node->removed = true;
    node_detach(node);
}

static void send_remove(void *context, struct ws_request *request) {
    const struct change *change = context;
    struct fault fault;
    if (!node_is_reachable(change->node, &fault) || !may_go(change->node, &fault))
        request_skip(request, &fault);
    else if (change->node->unborn)
        request_skip(request, NULL);
    else
        request_send(request, change->node, (struct file_op){.kind = OP_REMOVE});
}

static void on_removed(void *context, const struct request_result *result) {
    struct change *change = context;
    if (result->inventory)
        node_learn(change->node->parent, &result->inventory->self);
    else if (result->is_behind)
        node_learn_change(change->node, NULL);
    if (!result->fault)
        note_removed(change->node);
    end(change, result->fault);
}

void ws_remove(struct ws_node *node, struct waiter *waiter) {
    start(begin(ws_hold(node), waiter), CLAIM_MOVE, send_remove, on_removed);
}

static void send_rename(void *context, struct ws_request *request) {
    const struct change *change = context;
    struct fault fault;
    g_autofree char *target = node_path(change->place);
    if (node_is_reachable(change->place->parent, &fault) && may_go(change->place, &fault))
        request_send(
            request, change->node,
            (struct file_op){OP_RENAME, .target = target, .may_replace = change->may_replace});
    else
        request_skip(request, &fault);
}

static void on_renamed(void *context, const struct request_result *result) {
    struct change *change = context;
    struct ws_node *node = change->node, *place = change->place;
    /*
     * If the caller has gone, the kernel believes that nothing moved. A node deeper here than it is
     * there would let its links climb out of the workspace, so the next listing sorts it out.
     */
    if (waitlist_is_empty(&change->waiters) || node_is_within(place, node)) {
        node_doubt(node);
        node_doubt(place);
    } else if (!result->fault) {
        if (result->is_behind) {
            node_learn_change(node, NULL);
        } else if (result->inventories->len > 1) {
            const struct inventory *origin = result->inventories->pdata[1];
            node_learn(node->parent, &origin->self);
            if (g_hash_table_contains(origin->entries, node->name))
                node_expire_listing(node->parent);
        }
        note_removed(place);
        node_move(node, place->parent, place->name);
        node_learn_change(node, result->inventory);
    }
    end(change, result->fault);
}

static void on_stored(struct waiter *stored, const struct fault *fault) {
    struct change *change = CONTAINER_OF(stored, struct change, stored);
    if (fault) {
        waitlist_wake(&change->waiters, fault);
        destroy(change);
    } else {
        start(change, CLAIM_MOVE, send_rename, on_renamed);
    }
}

void ws_rename(struct ws_node *node, struct ws_node *parent, const char *name, bool may_replace,
               struct waiter *waiter) {
    struct change *change = begin(ws_hold(node), waiter);
    struct ws_node *replaced = ws_child(parent, name);
    change->place = replaced ? ws_hold(replaced) : node_create(parent, name, S_IFREG);
    change->may_replace = may_replace;
    change->stored.wake = on_stored;
    /* What was written before the rename must be there under the new name. */
    if (file_is_dirty(node))
        ws_store(node, &change->stored);
    else
        on_stored(&change->stored, NULL);
}
