/* Changes to names and attributes. The tree changes at the answer, or at once if journaled. */
#include "write_behind.h"

#include <string.h>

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
static void start(struct ws_request *request, struct waiter *waiter) {
    struct ws_node *node = request->node;
    struct ws_call *call = call_begin(node, NULL, waiter);
    files_send_deferred(node->workspace, request->call.op.kind == OP_MAKE ? NULL : node);
    if (request->destination)
        files_send_deferred(node->workspace, request->destination);
    if (!write_behind_take_change(request)) {
        call_request(call, request);
        return;
    }
    request_start(request);
    apply(request);
    if (request->call.op.kind == OP_MAKE && node->directory)
        node->directory->state = DIRECTORY_PENDING;
    write_behind_await_journal(call, call_succeed);
}

static void make(struct ws_node *node, struct waiter *waiter) {
    struct ws_request *request =
        request_create(node, (struct file_op){OP_MAKE, .target = node->target}, on_changed);
    request_name(request, node);
    start(request, waiter);
    ws_release(node);
}

void ws_make_directory(struct ws_node *parent, const char *name, mode_t mode, pid_t group,
                       struct waiter *waiter) {
    struct ws_node *node = node_create(parent, name, S_IFDIR | (mode & ALLPERMS));
    node->directory->maker = group;
    directory_note_filling(node);
    make(node, waiter);
}

void ws_make_symlink(struct ws_node *parent, const char *name, const char *target,
                     struct waiter *waiter) {
    struct ws_node *node = node_create(parent, name, S_IFLNK | ACCESSPERMS);
    node->target = g_strdup(target);
    node->stat.size = (int64_t)strlen(target);
    make(node, waiter);
}

void ws_link(struct ws_node *node, struct ws_node *parent, const char *name,
             struct waiter *waiter) {
    struct ws_request *request =
        request_create(node, (struct file_op){.kind = OP_LINK}, on_changed);
    request->destination = node_create(parent, name, node->stat.mode);
    request->destination->target = g_strdup(node->target);
    request_name(request, request->destination);
    start(request, waiter);
}

void ws_remove(struct ws_node *node, struct waiter *waiter) {
    struct ws_request *request =
        request_create(node, (struct file_op){.kind = OP_REMOVE}, on_changed);
    request_name(request, node);
    start(request, waiter);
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
    start(request, waiter);
}

void ws_set_attributes(struct ws_node *node, const struct file_attributes *attributes,
                       struct waiter *waiter) {
    if (writes_take_attributes(node, attributes, waiter))
        return;
    struct ws_request *request = request_create(
        node, (struct file_op){OP_SET_ATTRIBUTES, .attributes = *attributes}, on_changed);
    struct ws_file *file = file_find_usable(node);
    request->file = file && file->state != FILE_DEFERRED ? file_ref(file) : NULL;
    start(request, waiter);
}
