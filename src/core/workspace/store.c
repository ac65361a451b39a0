/* Storing a file: its bytes go inside the script if they fit, and otherwise ahead of it. */
#include "file.h"

#include "script.h"
#include "staging.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct store {
    struct task *task;
    task_step *next;
    struct store_order order;
    int64_t offset;
    char *base64;
    bool uploaded; /* a staged file may be in the guest */
    bool may_have_stored;
    struct fault failure;
};

static void end(struct store *store, const struct fault *fault) {
    struct task *task = store->task;
    struct workspace *workspace = task->node->workspace;
    if (store->uploaded)
        staging_abandon(workspace, store->order.staged);
    else
        staging_end(workspace, store->order.staged);
    account_release(workspace->sandbox->account);
    task->store = NULL;
    task->reported = fault != NULL;
    store->next(task, fault);
    g_free(store->base64);
    g_free(store);
}

static void on_kept(void *context) {
    struct store *store = context;
    struct file *file = store->task->node->file;
    /* Sending it again could add it twice. */
    if (store->order.appends && store->may_have_stored) {
        file_drop_copy(file);
        g_free(file->loss);
        file->loss = g_memdup2(&store->failure, sizeof store->failure);
    }
    end(store, &store->failure);
}

static void fail(struct store *store, const struct fault *fault) {
    struct ws_node *node = store->task->node;
    store->failure = *fault;
    node_doubt(node);
    ws_report(node, NULL, fault);
    file_keep(store->task, fault, on_kept, store);
}

static void on_committed(void *context, const struct errand_result *result) {
    struct store *store = context;
    struct ws_node *node = store->task->node;
    struct file *file = node->file;
    store->may_have_stored = result->may_have_acted;
    if (result->fault) {
        fail(store, result->fault);
        return;
    }
    if (result->inventory) {
        node_learn_change(node, result->inventory);
        bool is_whole = file->loaded && store->offset == 0 && node->stat.size == file->size;
        file->version = is_whole ? node->version : node->version - 1;
        file->change = FILE_UNCHANGED;
        file->attributes = WS_NO_ATTRIBUTES;
        file->kept = false;
        g_clear_pointer(&file->kept_path, g_free);
        store->uploaded = false;
    }
    end(store, NULL);
}

static void send_commit(void *context, struct errand *errand) {
    const struct store *store = context;
    const struct ws_node *node = store->task->node;
    struct fault fault;
    if (node->removed)
        errand_skip(errand, NULL);
    else if (!node_is_reachable(node, &fault))
        errand_skip(errand, &fault);
    else
        errand_run(errand, script_store(node, &store->order), store->order.size);
}

static void commit(struct store *store) {
    struct ws_node *node = store->task->node;
    struct errand_plan plan = {
        /* A listing of the root that saw the upload must end while its name is still hidden. */
        .claims = {{node, CLAIM_CHANGE},
                   {store->uploaded ? node->workspace->root : NULL, CLAIM_CHANGE}},
        .send = send_commit,
        .done = on_committed,
        .context = store,
    };
    errand_start(node->workspace, &plan);
}

static void send_upload(void *context, struct errand *errand) {
    const struct store *store = context;
    g_autofree char *path = g_strconcat(GUEST_ROOT "/", store->order.staged, NULL);
    errand_upload(errand, path, store->task->node->file->spool, store->offset, store->order.size);
}

static void on_uploaded(void *context, const struct errand_result *result) {
    struct store *store = context;
    store->uploaded = result->may_have_acted;
    if (result->fault)
        fail(store, result->fault);
    else
        commit(store);
}

static bool encode(struct task *task, struct fault *fault) {
    struct store *store = task->store;
    g_autofree guchar *bytes = g_malloc((size_t)store->order.size);
    ssize_t got = pread(task->node->file->spool, bytes, (size_t)store->order.size, store->offset);
    if (got != store->order.size)
        return fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
    store->order.base64 = store->base64 = g_base64_encode(bytes, (size_t)got);
    return true;
}

static void on_encoded(struct task *task, const struct fault *fault) {
    if (fault)
        fail(task->store, fault);
    else
        commit(task->store);
}

static bool fits_in_script(const struct ws_node *node, struct store_order order) {
    order.base64 = "";
    g_autoptr(GString) script = script_store(node, &order);
    int64_t length = (int64_t)script->len + SWEEP_BYTES_MAX + (order.size + 2) / 3 * 4;
    /* guest_run then encodes all of it once more. */
    if (!g_utf8_validate(script->str, -1, NULL))
        length += length / 2;
    return length <= (int64_t)guest_inline_max(ws_sandbox(node));
}

void file_store(struct task *task, task_step *next) {
    struct ws_node *node = task->node;
    const struct file *file = node->file;
    if (!file_is_dirty(node) || node->removed) {
        next(task, NULL);
        return;
    }
    bool appends = file->change == FILE_APPENDED;
    int64_t offset = appends ? file->base : 0;
    struct store *store = task->store = g_new(struct store, 1);
    *store = (struct store){
        .task = task,
        .next = next,
        .offset = offset,
        .order = {.staged = staging_begin(node->workspace),
                  .size = file->size - offset,
                  .appends = appends,
                  .attributes = file->attributes},
    };
    account_hold(ws_sandbox(node)->account);
    if (file->failed_write) {
        fail(store, file->failed_write);
    } else if (store->order.size == 0) {
        store->order.base64 = "";
        commit(store);
    } else if (fits_in_script(node, store->order)) {
        task_use_disk(task, encode, on_encoded);
    } else {
        struct errand_plan plan = {.send = send_upload, .done = on_uploaded, .context = store};
        errand_start(node->workspace, &plan);
    }
}

static void end_with_any_loss(struct task *task, const struct fault *fault) {
    struct file *file = task->node->file;
    g_autofree struct fault *loss = NULL;
    if (file && !waitlist_is_empty(&task->waiters)) {
        loss = g_steal_pointer(&file->loss);
        if (!loss && !file_is_dirty(task->node))
            loss = g_steal_pointer(&file->failed_write);
    }
    task->reported = true;
    task_end(task, fault ? fault : loss);
}

static void run_store(struct task *task) {
    file_store(task, end_with_any_loss);
}

void ws_store(struct ws_node *node, struct waiter *waiter) {
    task_start(&(struct task){.node = node, .run = run_store, .must_run = true}, waiter);
}
