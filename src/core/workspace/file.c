/* Opening and closing, and what an open file shows of its own changes. */
#include "file.h"

#include "extents.h"
#include "miosafs/base/disk.h"

#include <fcntl.h>

/* The copy of a closed file serves later opens, for as long as listings show no change. */
#define IDLE_MS 10000
#define IDLE_FILES_MAX 32

bool file_is_dirty(const struct ws_node *node) {
    return node->file && node->file->change != FILE_UNCHANGED;
}

bool file_is_only_read(const struct ws_node *node) {
    return ws_is_open(node) && node->file->writers == 0;
}

bool file_is_current(const struct ws_node *node) {
    return node->file && node->file->loaded &&
           (node->file->version == node->version || !node_is_reachable(node, NULL));
}

bool ws_is_open(const struct ws_node *node) {
    return node->file && node->file->opens > 0;
}

bool ws_needs_store(const struct ws_node *node) {
    return file_is_dirty(node) || (node->file && node->file->loss);
}

static void amend_time(struct timespec *time, struct timespec wanted, struct timespec now) {
    if (wanted.tv_nsec != UTIME_OMIT)
        *time = wanted.tv_nsec == UTIME_NOW ? now : wanted;
}

void file_amend_stat(const struct ws_node *node, struct guest_stat *stat) {
    const struct file *file = node->file;
    if (file_is_dirty(node) || file_is_current(node))
        stat->size = file->size;
    else if (file->content && (file->source_version == node->version || stat->is_generated))
        stat->size = (int64_t)g_bytes_get_size(file->content);
    if (!file_is_dirty(node))
        return;
    stat->mtime = stat->ctime = file->changed_at;
    amend_time(&stat->atime, file->attributes.atime, file->changed_at);
    amend_time(&stat->mtime, file->attributes.mtime, file->changed_at);
    if (file->attributes.mode >= 0)
        stat->mode = S_IFREG | (mode_t)file->attributes.mode;
}

void file_drop_copy(struct file *file) {
    disk_close(file->spool);
    file->spool = -1;
    file->size = 0;
    file->loaded = file->is_saved = file->spool_is_spent = file->allocates = file->was_resized =
        false;
    g_array_set_size(file->extents, 0);
    file->change = FILE_UNCHANGED;
    file->attributes = NO_ATTRIBUTES;
    g_clear_pointer(&file->unsaved_path, g_free);
    g_clear_pointer(&file->failed_write, g_free);
}

void file_set_copy(struct ws_node *node, int spool, int64_t size) {
    struct file *file = node->file;
    file_drop_copy(file);
    file->spool = spool;
    file->size = size;
    extents_add(file->extents, 0, size);
    file->loaded = true;
    file->version = node->version;
}

static void stop_idling(struct ws_node *node) {
    struct file *file = node->file;
    if (!file->idle_link.data)
        return;
    g_queue_unlink(&node->workspace->idle_files, &file->idle_link);
    file->idle_link.data = NULL;
    timer_stop(&file->idle_timer);
    if (!disk_take_back(file->spool) || !file_is_current(node))
        file_drop_copy(file);
}

static void destroy_file(void *context) {
    struct ws_node *node = context;
    stop_idling(node);
    file_drop_copy(node->file);
    file_drop_source(node);
    g_array_unref(node->file->extents);
    g_free(node->file->loss);
    g_clear_pointer(&node->file, g_free);
    ws_release(node);
}

void files_drop_idle(struct workspace *workspace, guint keep) {
    while (workspace->idle_files.length > keep)
        destroy_file(g_queue_peek_head(&workspace->idle_files));
}

bool ws_access_writes(int access) {
    return (access & O_ACCMODE) != O_RDONLY || (access & (O_CREAT | O_TRUNC));
}

void ws_open(struct ws_node *node, int access) {
    if (!node->file) {
        ws_hold(node)->file = g_new(struct file, 1);
        *node->file =
            (struct file){.spool = -1, .extents = extents_create(), .attributes = NO_ATTRIBUTES};
    }
    stop_idling(node);
    node->file->opens++;
    node->file->readers += (access & O_ACCMODE) != O_WRONLY;
    node->file->writers += ws_access_writes(access);
}

struct ws_node *ws_create_file(struct ws_node *parent, const char *name, mode_t mode, int access) {
    struct ws_node *node = node_add_child(parent, name, S_IFREG | (mode & ALLPERMS));
    node->unborn = true;
    ws_open(node, access);
    file_set_copy(node, -1, 0);
    /* The guest may have made one since the listing. Adding nothing to that leaves it alone. */
    node->file->change = access & (O_TRUNC | O_EXCL) ? FILE_REWRITTEN : FILE_APPENDED;
    node->file->may_replace = (access & (O_TRUNC | O_EXCL)) == O_TRUNC;
    node->file->changed_at = wall_clock();
    return node;
}

static void rest(struct ws_node *node) {
    struct workspace *workspace = node->workspace;
    struct file *file = node->file;
    if (workspace->stopping || file->spool < 0 || !node->attached || !file_is_current(node)) {
        destroy_file(node);
        return;
    }
    file_drop_source(node);
    disk_lend(file->spool);
    file->idle_link.data = node;
    g_queue_push_tail_link(&workspace->idle_files, &file->idle_link);
    timer_start(&file->idle_timer, IDLE_MS, destroy_file, node);
    files_drop_idle(workspace, IDLE_FILES_MAX);
}

static void finish_closing(struct ws_call *call, const struct fault *fault G_GNUC_UNUSED) {
    struct ws_node *node = call->node;
    struct file *file = node->file;
    file->readers -= (call->access & O_ACCMODE) != O_WRONLY;
    file->writers -= ws_access_writes(call->access);
    if (file->writers == 0 && !node->removed) {
        /* Its store failed, so from now on the guest's file is the true one again. */
        if (file_is_dirty(node))
            file_drop_copy(file);
        if (node->unborn)
            node_detach(node);
        g_clear_pointer(&file->loss, g_free);
        g_clear_pointer(&file->failed_write, g_free);
    }
    if (--file->opens == 0)
        rest(node);
    call_end(call, NULL);
}

static void run_close(struct ws_call *call) {
    const struct file *file = call->node->file;
    if (ws_access_writes(call->access) && file->writers == 1 && !file->is_saved)
        file_store(call, finish_closing);
    else
        finish_closing(call, NULL);
}

void ws_close(struct ws_node *node, int access) {
    call_start(&(struct ws_call){.node = node, .run = run_close, .access = access}, NULL);
}

static void send_attributes(void *context, struct ws_request *request) {
    const struct ws_call *call = context;
    request_send(
        request, call->node,
        (struct file_op){OP_SET_ATTRIBUTES, .attributes = call->attributes,
                         .shows_before = file_is_current(call->node) || call->node->content});
}

static void assume_attributes(struct ws_node *node, const struct file_attributes *wanted) {
    if (wanted->mode >= 0)
        node->stat.mode = (node->stat.mode & S_IFMT) | (mode_t)wanted->mode;
    amend_time(&node->stat.atime, wanted->atime, wall_clock());
    amend_time(&node->stat.mtime, wanted->mtime, wall_clock());
}

static void on_attributes_set(void *context, const struct request_result *result) {
    struct ws_call *call = context;
    struct ws_node *node = call->node;
    if (result->fault)
        node_doubt(node);
    else if (result->is_behind)
        assume_attributes(node, &call->attributes);
    else
        node_learn_change(node, result->inventory);
    /* A copy that was current just before still is, whatever the times now say. */
    if (result->inventories && result->inventories->len > 1) {
        uint64_t version = node->version;
        node_learn_change(node, result->inventories->pdata[1]);
        node->version = version;
    }
    call_end(call, result->fault);
}

static void run_set_attributes(struct ws_call *call) {
    struct ws_node *node = call->node;
    const struct file_attributes *wanted = &call->attributes;
    if (file_is_dirty(node)) {
        struct file_attributes *pending = &node->file->attributes;
        pending->mode = wanted->mode >= 0 ? wanted->mode : pending->mode;
        pending->atime = wanted->atime.tv_nsec != UTIME_OMIT ? wanted->atime : pending->atime;
        pending->mtime = wanted->mtime.tv_nsec != UTIME_OMIT ? wanted->mtime : pending->mtime;
        call_end(call, NULL);
    } else if (node->removed) {
        assume_attributes(node, wanted);
        call_end(call, NULL);
    } else {
        struct request_spec spec = {
            .claims = {{node, CLAIM_CHANGE}},
            .send = send_attributes,
            .done = on_attributes_set,
            .context = call,
        };
        call->request = request_start(node->workspace, &spec);
    }
}

void ws_set_attributes(struct ws_node *node, const struct file_attributes *attributes,
                       struct waiter *waiter) {
    call_start(
        &(struct ws_call){.node = node, .run = run_set_attributes, .attributes = *attributes},
        waiter);
}
