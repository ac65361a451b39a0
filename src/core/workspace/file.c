/* Opening and closing, and what an open file shows of its own changes. */
#include "file.h"

#include "miosafs/base/disk.h"
#include "script.h"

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
    if (!file_is_dirty(node))
        return;
    stat->mtime = stat->ctime = file->changed_at;
    amend_time(&stat->atime, file->attributes.atime, file->changed_at);
    amend_time(&stat->mtime, file->attributes.mtime, file->changed_at);
    if (file->attributes.mode >= 0)
        stat->mode = S_IFREG | (mode_t)file->attributes.mode;
}

void file_drop_copy(struct file *file) {
    disk_close_spool(file->spool);
    file->spool = -1;
    file->size = 0;
    file->loaded = file->kept = false;
    file->change = FILE_UNCHANGED;
    file->attributes = WS_NO_ATTRIBUTES;
    g_clear_pointer(&file->kept_path, g_free);
    g_clear_pointer(&file->failed_write, g_free);
}

void file_set_copy(struct ws_node *node, int spool, int64_t size) {
    struct file *file = node->file;
    file_drop_copy(file);
    file->spool = spool;
    file->size = size;
    file->loaded = true;
    file->version = node->version;
}

static void stop_idling(struct ws_node *node) {
    if (node->file->idle_link.data)
        g_queue_unlink(&node->workspace->idle_files, &node->file->idle_link);
    node->file->idle_link.data = NULL;
    timer_stop(&node->file->idle_timer);
}

static void destroy_file(void *context) {
    struct ws_node *node = context;
    stop_idling(node);
    file_drop_copy(node->file);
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
        *node->file = (struct file){.spool = -1, .attributes = WS_NO_ATTRIBUTES};
    }
    stop_idling(node);
    node->file->opens++;
    node->file->writers += ws_access_writes(access);
}

struct ws_node *ws_create_file(struct ws_node *parent, const char *name, mode_t mode, int access) {
    struct ws_node *node = node_add_child(parent, name, S_IFREG | (mode & ALLPERMS));
    node->unborn = true;
    ws_open(node, access);
    file_set_copy(node, -1, 0);
    bool appends = (access & O_APPEND) && !(access & O_TRUNC);
    node->file->change = appends ? FILE_APPENDED : FILE_REWRITTEN;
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
    file->idle_link.data = node;
    g_queue_push_tail_link(&workspace->idle_files, &file->idle_link);
    timer_start(&file->idle_timer, IDLE_MS, destroy_file, node);
    files_drop_idle(workspace, IDLE_FILES_MAX);
}

static void finish_closing(struct task *task, const struct fault *fault G_GNUC_UNUSED) {
    struct ws_node *node = task->node;
    struct file *file = node->file;
    file->writers -= ws_access_writes(task->access);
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
    task_end(task, NULL);
}

static void run_close(struct task *task) {
    const struct file *file = task->node->file;
    if (ws_access_writes(task->access) && file->writers == 1 && !file->kept)
        file_store(task, finish_closing);
    else
        finish_closing(task, NULL);
}

void ws_close(struct ws_node *node, int access) {
    task_start(&(struct task){.node = node, .run = run_close, .access = access}, NULL);
}

static void send_attributes(void *context, struct errand *errand) {
    const struct task *task = context;
    struct fault fault;
    if (node_is_reachable(task->node, &fault))
        errand_run(
            errand,
            script_set_attributes(task->node, &task->attributes, file_is_current(task->node)), 0);
    else
        errand_skip(errand, &fault);
}

static void on_attributes_set(void *context, const struct errand_result *result) {
    struct task *task = context;
    struct ws_node *node = task->node;
    if (result->fault)
        node_doubt(node);
    else
        node_learn_change(node, result->inventory);
    /* A copy that was current just before still is, whatever the times now say. */
    if (!result->fault && result->inventories->len > 1) {
        uint64_t version = node->version;
        node_learn_change(node, result->inventories->pdata[1]);
        node->version = version;
    }
    task_end(task, result->fault);
}

static void run_set_attributes(struct task *task) {
    struct ws_node *node = task->node;
    const struct ws_attributes *wanted = &task->attributes;
    if (file_is_dirty(node)) {
        struct ws_attributes *pending = &node->file->attributes;
        pending->mode = wanted->mode >= 0 ? wanted->mode : pending->mode;
        pending->atime = wanted->atime.tv_nsec != UTIME_OMIT ? wanted->atime : pending->atime;
        pending->mtime = wanted->mtime.tv_nsec != UTIME_OMIT ? wanted->mtime : pending->mtime;
        task_end(task, NULL);
    } else if (node->removed) {
        if (wanted->mode >= 0)
            node->stat.mode = (node->stat.mode & S_IFMT) | (mode_t)wanted->mode;
        amend_time(&node->stat.atime, wanted->atime, wall_clock());
        amend_time(&node->stat.mtime, wanted->mtime, wall_clock());
        task_end(task, NULL);
    } else {
        struct errand_plan plan = {
            .claims = {{node, CLAIM_CHANGE}},
            .send = send_attributes,
            .done = on_attributes_set,
            .context = task,
        };
        task->errand = errand_start(node->workspace, &plan);
    }
}

void ws_set_attributes(struct ws_node *node, const struct ws_attributes *attributes,
                       struct waiter *waiter) {
    task_start(&(struct task){.node = node, .run = run_set_attributes, .attributes = *attributes},
               waiter);
}
