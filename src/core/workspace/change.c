/* Changes to names and attributes. The tree changes at the answer, or at once if none waits. */
#include "making.h"
#include "miosafs/core/guest/changes.h"
#include "write_behind.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Makes the change in the tree. */
static void apply(const struct ws_request *request) {
    struct ws_node *node = request->node, *destination = request->destination;
    switch (request->call.op.kind) {
    case OP_MAKE:
        node_attach(node);
        write_behind_forget_failure(node);
        if (node->directory)
            node->directory->listed = workspace_now(node->workspace);
        break;
    case OP_LINK:
        node_attach(destination);
        write_behind_forget_failure(destination);
        break;
    case OP_REMOVE:
        node_note_unlinked(node);
        break;
    case OP_RENAME:
        if (destination->attached)
            node_note_unlinked(destination);
        node_move(node, destination->parent, destination->name);
        write_behind_forget_failure(node);
        break;
    default:
        node_predict_attributes(node, &request->call.op.attributes);
    }
}

/*
 * If a rename's caller has gone, the kernel believes that nothing moved. A node deeper here than it
 * is there would let its links climb out of the workspace, so the next listing sorts it out.
 */
static bool can_apply(const struct ws_request *request) {
    return request->call.op.kind != OP_RENAME ||
           (request->caller && !node_is_within(request->destination, request->node) &&
            !request_renames_onto_itself(request));
}

/* If the guest has taken the file away meanwhile, no later call need fail for that. */
static void on_set_behind(struct ws_request *request, const struct file_result *result) {
    struct ws_node *node = request->node;
    struct ws_pending *pending = node->pending;
    int code = result->fault ? result->fault->code : 0;
    bool is_gone = code == ENOENT || code == ESTALE || code == EBUSY;
    struct fault fault;
    if (code) {
        fault_set(&fault, code, "set them again", "its mode or times were not set: %s",
                  is_gone ? "the guest had moved, replaced or changed it" : result->fault->cause);
        ws_report(node, NULL, &fault);
        error_log_mark_late(&ws_sandbox(node)->errors);
        node_invalidate(node);
    }
    if (--pending->behind_count == 0 && pending->count == 1)
        pending->was_seen &=
            file_guard_time(pending->stat.mtime) == file_guard_time(node->stat.mtime);
    node_end_change(node, false);
    changes_end(g_steal_pointer(&request->ticket), code && !is_gone ? &fault : NULL);
}

static bool can_be_reached(const struct ws_node *node) {
    while ((node = node->parent) && ws_permits(node, X_OK))
        continue;
    return node == NULL;
}

/* Without a generation, only its size and time tell a file from a later one with its number. */
static bool can_set_behind(const struct ws_request *request) {
    const struct ws_node *node = request->node;
    struct workspace *workspace = node->workspace;
    bool is_exact = !node->pending || node->pending->behind_count == node->pending->count;
    return workspace_use(workspace) == FILES_CONNECTED && workspace_can(workspace, CAN_GUARD) &&
           workspace->sandbox->account->state == ACCOUNT_OPEN && node->true_number && is_exact &&
           (node->stat.generation || S_ISREG(node->stat.mode)) && node_is_reported(node) &&
           node->stat.traits & TRAIT_OWNED && node_is_reachable(node, NULL) &&
           can_be_reached(node) && request->call.op.attributes.mtime.tv_nsec != UTIME_NOW &&
           !request_would_wait(request);
}

/* The guest cannot refuse an owner, so the caller goes on. Later work there waits for it. */
static void set_behind(struct ws_request *request) {
    struct ws_node *node = request->node;
    struct file_op *op = &request->call.op;
    const struct guest_stat *stat = node_predicted(node);
    op->options |= FILE_IS_BEHIND | (stat->generation ? 0U : FILE_GUARDS);
    op->guard = (struct file_guard){(uint64_t)stat->size, file_guard_time(stat->mtime), 0};
    request->done = on_set_behind;
    request->is_awaited_by_guest = true;
    node_begin_change(node, false);
    node->pending->behind_count++;
    request_start(request);
    apply(request);
}

static void on_changed(struct ws_request *request, const struct file_result *result) {
    struct ws_node *node = request->node;
    enum file_op_kind kind = request->call.op.kind;
    bool is_sound = !result->fault && (request->is_journaled || can_apply(request));
    if (is_sound && !request->is_journaled && !(kind == OP_SET_ATTRIBUTES && result->subject))
        apply(request);
    if (kind == OP_MAKE && node->directory)
        node_watch(node, result->subject ? result->subject->stat.watch : 0);
    if (!is_sound) {
        node_invalidate(node);
        if (request->destination)
            node_invalidate(request->destination);
    }
    if (result->fault && (request->caller || request->is_journaled))
        ws_report(node, NULL, result->fault);
    if (request->is_journaled)
        write_behind_end_change(request, result->fault);
    call_end(request->caller, result->fault);
}

/* Buffers and deferred opens go first, as this change could take their paths away. */
static void start(struct ws_request *request, bool sets_own, struct waiter *waiter) {
    struct ws_node *node = request->node;
    struct ws_call *call = call_begin(node, NULL, waiter);
    files_send_deferred(node->workspace, request->call.op.kind == OP_MAKE ? NULL : node);
    if (request->destination)
        files_send_deferred(node->workspace, request->destination);
    if (write_behind_take_change(request)) {
        request_start(request);
        apply(request);
        if (request->call.op.kind == OP_MAKE && node->directory)
            node->directory->state = DIRECTORY_PENDING;
        write_behind_await_journal(call, call_succeed);
    } else if (sets_own && can_set_behind(request)) {
        set_behind(request);
        call_succeed(call);
    } else {
        call_request(call, request);
    }
}

static void make(struct ws_node *node, struct ws_caller caller, struct waiter *waiter) {
    making_note_made(node, caller);
    struct ws_request *request =
        request_create(node, (struct file_op){OP_MAKE, .target = node->target}, on_changed);
    request_name(request, node);
    start(request, false, waiter);
    ws_release(node);
}

void ws_make_directory(struct ws_node *parent, const char *name, mode_t mode,
                       struct ws_caller caller, struct waiter *waiter) {
    make(node_create(parent, name, S_IFDIR | (mode & ALLPERMS)), caller, waiter);
}

void ws_make_symlink(struct ws_node *parent, const char *name, const char *target,
                     struct ws_caller caller, struct waiter *waiter) {
    struct ws_node *node = node_create(parent, name, S_IFLNK | ACCESSPERMS);
    node->target = g_strdup(target);
    node->stat.size = (int64_t)strlen(target);
    make(node, caller, waiter);
}

void ws_link(struct ws_node *node, struct ws_node *parent, const char *name,
             struct waiter *waiter) {
    struct ws_request *request =
        request_create(node, (struct file_op){.kind = OP_LINK}, on_changed);
    request->destination = node_create(parent, name, node->stat.mode);
    request->destination->target = g_strdup(node->target);
    request_name(request, request->destination);
    start(request, false, waiter);
}

void ws_remove(struct ws_node *node, struct waiter *waiter) {
    struct ws_request *request =
        request_create(node, (struct file_op){.kind = OP_REMOVE}, on_changed);
    request_name(request, node);
    start(request, false, waiter);
}

void ws_rename(struct ws_node *node, struct ws_node *parent, const char *name, bool may_replace,
               struct waiter *waiter) {
    struct ws_node *replaced = ws_child(parent, name);
    struct fault fault;
    if (!write_behind_may_rename(node, &fault)) {
        ws_report(node, NULL, &fault);
        waiter->wake(waiter, &fault);
        return;
    }
    struct ws_request *request = request_create(
        node, (struct file_op){OP_RENAME, .options = may_replace ? FILE_MAY_REPLACE : 0},
        on_changed);
    request->destination = replaced ? ws_hold(replaced) : node_create(parent, name, S_IFREG);
    request->call.reserved = true;
    request_name(request, node);
    request_name(request, request->destination);
    start(request, false, waiter);
}

void ws_set_attributes(struct ws_node *node, const struct file_attributes *attributes,
                       struct ws_caller caller, struct waiter *waiter) {
    if (writes_take_attributes(node, attributes, waiter))
        return;
    struct ws_request *request = request_create(
        node, (struct file_op){OP_SET_ATTRIBUTES, .attributes = *attributes}, on_changed);
    struct ws_file *file = file_find_usable(node);
    request->file = file && file->state != FILE_DEFERRED ? file_ref(file) : NULL;
    start(request, making_is_maker(node, caller), waiter);
}
