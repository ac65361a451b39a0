/* Storing a file. On the plain path, bytes that do not fit in the request go ahead of it. */
#include "file.h"

#include "staging.h"
#include "unsaved.h"

#include <errno.h>
#include <unistd.h>

struct store {
    struct ws_call *call;
    call_step *next;
    struct file_op op;
    void *bytes;
    bool uploaded; /* a staged file may be in the guest */
    bool may_have_stored, is_rerouted;
    struct fault failure;
    struct unsaved_data unsaved;
};

static void end(struct store *store, const struct fault *fault) {
    struct ws_call *call = store->call;
    struct workspace *workspace = call->node->workspace;
    if (store->uploaded)
        staging_abandon(workspace, store->op.staged);
    else if (store->op.staged)
        staging_end(workspace, store->op.staged);
    account_release(workspace->sandbox->account);
    call->store = NULL;
    call->reported = fault != NULL;
    if (store->is_rerouted)
        file_store(call, store->next);
    else
        store->next(call, fault);
    g_free(store->unsaved.guest_path);
    g_free(store->bytes);
    g_free(store);
}

static void on_saved(void *context, const struct unsaved_outcome *outcome) {
    struct store *store = context;
    struct file *file = store->call->node->file;
    char *path = g_strdup(outcome->path);
    g_free(file->unsaved_path);
    file->unsaved_path = path;
    file->is_saved = outcome->is_saved;
    file->spool_is_spent = outcome->spent_spool;
    /* Sending it again could add it twice. */
    if (store->op.appends && (store->may_have_stored || file->spool_is_spent)) {
        file_drop_copy(file);
        g_free(file->loss);
        file->loss = g_memdup2(&store->failure, sizeof store->failure);
    }
    end(store, &store->failure);
}

static void fail(struct store *store, const struct fault *fault) {
    struct ws_node *node = store->call->node;
    store->failure = *fault;
    /* A guest that fails in the middle of an append keeps the part that it has added. */
    if (store->op.appends && store->may_have_stored && fault->code != EACCES)
        fault_doubt_outcome(&store->failure);
    node_doubt(node);
    ws_report(node, NULL, &store->failure);
    const struct file *file = node->file;
    /* A later attempt on the same open file holds all that the earlier one did. */
    store->unsaved = (struct unsaved_data){node_guest_path(node),
                                           file->spool,
                                           NULL,
                                           store->op.offset,
                                           store->op.size,
                                           store->op.appends,
                                           file->failed_write != NULL,
                                           file->change == FILE_PATCHED ? file->extents : NULL,
                                           file->unsaved_path};
    unsaved_save(node, &store->unsaved, fault, on_saved, store);
}

static void take_handle(struct ws_node *node, uint64_t handle) {
    struct file *file = node->file;
    if (file->handle == handle)
        file->handle = 0;
    file_drop_source(node);
    file->handle = handle;
    file->inode = node->stat.inode;
}

static void note_stored(struct store *store, const struct request_result *result) {
    struct ws_node *node = store->call->node;
    struct file *file = node->file;
    if (result->is_behind) {
        file_amend_stat(node, &node->stat);
        node->stat.inode = 0;
        node->version++;
    }
    node_learn_change(node, result->inventory);
    bool is_whole = file->loaded && store->op.offset == 0 && node->stat.size == file->size &&
                    !node->stat.is_generated;
    file->version = is_whole ? node->version : node->version - 1;
    file->change = FILE_UNCHANGED;
    file->attributes = NO_ATTRIBUTES;
    file->allocates = file->was_resized = false;
    /* The spool is the user's now, or the queue's; or the next store would send all of it again. */
    if (file->unsaved_path || (!store->op.staged && (!store->op.bytes || !file->loaded)))
        file_drop_copy(file);
    if (!store->op.staged)
        take_handle(node, store->op.handle);
    store->uploaded = false;
}

static void on_committed(void *context, const struct request_result *result) {
    struct store *store = context;
    struct ws_node *node = store->call->node;
    bool is_stored = result->inventory || result->is_behind;
    store->may_have_stored = result->may_have_acted;
    store->is_rerouted = !store->op.staged && node->file->change != FILE_PATCHED &&
                         request_was_rerouted(node, result->fault);
    if (is_stored)
        note_stored(store, result);
    else if (store->op.handle != node->file->handle && node->workspace->link)
        node->workspace->link->release(ws_sandbox(node), node->workspace->tree, store->op.handle);
    if (result->fault && !store->is_rerouted)
        fail(store, result->fault);
    else
        end(store, NULL);
}

static void send_commit(void *context, struct ws_request *request) {
    const struct store *store = context;
    struct ws_node *node = store->call->node;
    if (node->removed)
        request_skip(request, NULL);
    else
        request_send(request, node, store->op);
}

static void commit(struct store *store) {
    struct ws_node *node = store->call->node;
    struct request_spec spec = {
        /* A listing of the root that saw the upload must end while its name is still hidden. */
        .claims = {{node, CLAIM_CHANGE},
                   {store->uploaded ? node->workspace->root : NULL, CLAIM_CHANGE}},
        .send = send_commit,
        .done = on_committed,
        .context = store,
    };
    request_start(node->workspace, &spec);
}

static void send_upload(void *context, struct ws_request *request) {
    const struct store *store = context;
    const struct ws_node *node = store->call->node;
    struct file_op upload = store->op;
    upload.kind = OP_UPLOAD;
    upload.fd = node->file->spool;
    request_send(request, node->workspace->root, upload);
}

static void on_uploaded(void *context, const struct request_result *result) {
    struct store *store = context;
    store->uploaded = result->may_have_acted;
    if (result->fault)
        fail(store, result->fault);
    else
        commit(store);
}

static bool read_bytes(struct ws_call *call, struct fault *fault) {
    struct file_op *op = &call->store->op;
    op->bytes = call->store->bytes = g_malloc((size_t)op->size);
    ssize_t got = pread(call->node->file->spool, call->store->bytes, (size_t)op->size, op->offset);
    return got == op->size || fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
}

static void on_read(struct ws_call *call, const struct fault *fault) {
    if (fault)
        fail(call->store, fault);
    else
        commit(call->store);
}

/* Unless the copy stays and is whole, what is read or patched next comes through a handle. */
static void store_over_channel(struct store *store) {
    const struct file *file = store->call->node->file;
    struct file_op *op = &store->op;
    bool is_small = op->size <= SMALL_FILE_MAX && file->change != FILE_PATCHED;
    op->fd = file->spool;
    op->allocates = file->allocates;
    op->extents = op->appends || is_small ? NULL : file->extents;
    op->base = file->change == FILE_PATCHED ? file->base : 0;
    op->keeps_length = op->base > 0 && !file->was_resized;
    op->inode = file->inode;
    if ((!is_small && !op->appends) || (file->readers > 0 && (op->appends || file->unsaved_path)))
        op->handle = file->handle ? file->handle : file_new_handle();
    op->bytes = is_small ? "" : NULL;
    if (is_small && op->size > 0)
        call_use_disk(store->call, read_bytes, on_read);
    else
        commit(store);
}

void file_store(struct ws_call *call, call_step *next) {
    struct ws_node *node = call->node;
    const struct file *file = node->file;
    if (!file_is_dirty(node) || node->removed) {
        next(call, NULL);
        return;
    }
    bool appends = file->change == FILE_APPENDED;
    bool is_plain = !ws_is_on_channel(node) && file->change != FILE_PATCHED;
    int64_t offset = appends ? file->base : 0;
    struct store *store = call->store = g_new(struct store, 1);
    *store = (struct store){
        .call = call,
        .next = next,
        .op = {OP_STORE, .offset = offset,
               .staged = is_plain ? staging_begin(node->workspace) : NULL,
               .size = file->size - offset, .appends = appends, .attributes = file->attributes},
    };
    store->op.is_new = node->unborn && !appends && !file->may_replace;
    account_hold(ws_sandbox(node)->account);
    if (file->failed_write) {
        fail(store, file->failed_write);
    } else if (!is_plain) {
        store_over_channel(store);
    } else if (store->op.size == 0) {
        store->op.bytes = "";
        commit(store);
    } else if (!request_needs_staging(node, store->op)) {
        call_use_disk(call, read_bytes, on_read);
    } else {
        struct request_spec spec = {.send = send_upload, .done = on_uploaded, .context = store};
        request_start(node->workspace, &spec);
    }
}

static void end_with_any_loss(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    g_autofree struct fault *loss = NULL;
    if (file && !waitlist_is_empty(&call->waiters)) {
        loss = g_steal_pointer(&file->loss);
        if (!loss && !file_is_dirty(call->node))
            loss = g_steal_pointer(&file->failed_write);
    }
    call->reported = true;
    call_end(call, fault ? fault : loss);
}

static void run_store(struct ws_call *call) {
    file_store(call, end_with_any_loss);
}

void ws_store(struct ws_node *node, struct waiter *waiter) {
    call_start(&(struct ws_call){.node = node, .run = run_store, .must_run = true}, waiter);
}
