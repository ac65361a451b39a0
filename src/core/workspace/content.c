/* Reading and changing the copy of an open file. */
#include "file.h"

#include "miosafs/base/disk.h"

#include <errno.h>
#include <unistd.h>

static void run_fetch(struct task *task) {
    if (task->node->file->loaded && file_is_dirty(task->node))
        task_end(task, NULL);
    else
        file_load(task, task_end);
}

void ws_fetch(struct ws_node *node, struct waiter *waiter) {
    task_start(&(struct task){.node = node, .run = run_fetch}, waiter);
}

static bool read_spool(struct task *task, struct fault *fault) {
    ssize_t got = pread(task->node->file->spool, task->bytes, (size_t)task->size, task->offset);
    return got == task->size || fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
}

static void deliver(struct task *task, const struct fault *fault) {
    if (!fault && !waitlist_is_empty(&task->waiters))
        *(GBytes **)task->out = g_bytes_new_take(g_steal_pointer(&task->bytes), (size_t)task->size);
    task_end(task, fault);
}

static void read_loaded(struct task *task, const struct fault *fault) {
    task->size = CLAMP(task->node->file->size - task->offset, 0, task->size);
    task->bytes = g_malloc((size_t)task->size);
    if (fault || task->size == 0)
        deliver(task, fault);
    else
        task_use_disk(task, read_spool, deliver);
}

/* Only the ends bring in the guest's changes, or a growing log would be fetched for each read. */
static void run_read(struct task *task) {
    const struct file *file = task->node->file;
    bool is_at_an_end = task->offset == 0 || task->offset + task->size > file->size;
    if (file->loaded && (file_is_dirty(task->node) || !is_at_an_end))
        read_loaded(task, NULL);
    else
        file_load(task, read_loaded);
}

void ws_read(struct ws_node *node, int64_t offset, size_t size, GBytes **bytes,
             struct waiter *waiter) {
    struct task task = {
        .node = node,
        .run = run_read,
        .offset = offset,
        .size = (int64_t)size,
        .out = bytes,
    };
    task_start(&task, waiter);
}

static bool fits(int64_t start, int64_t size, struct fault *fault) {
    return start <= API_FILE_MAX - size ||
           fault_set(fault, EFBIG, "split it, and join the parts with a command in exec/",
                     "the service moves no file of over 500 MB");
}

static bool have_spool(struct task *task, struct fault *fault) {
    struct file *file = task->node->file;
    if (file->spool < 0)
        file->spool = disk_open_spool(state_dir_of(task->node), fault);
    return file->spool >= 0;
}

static void note_change(struct file *file, enum file_change change, int64_t size) {
    file->change = MAX(file->change, change);
    file->size = size;
    file->changed_at = wall_clock();
    file->attributes.mtime.tv_nsec = UTIME_OMIT;
    file->kept = false;
    g_clear_pointer(&file->failed_write, g_free);
}

static bool write_spool(struct task *task, struct fault *fault) {
    const struct file *file = task->node->file;
    if (!have_spool(task, fault))
        return false;
    if (disk_write(file->spool, task->bytes, (size_t)task->size, task->offset))
        return true;
    fault_set_disk(fault, errno, "spooling the file");
    /* Part of it may lie past the end, where a later hole must read as zeros. */
    if (ftruncate(file->spool, file->size) != 0)
        fault_set_disk(fault, errno, "spooling the file");
    return false;
}

static void on_written(struct task *task, const struct fault *fault) {
    struct file *file = task->node->file;
    if (!fault)
        note_change(file, task->appends ? FILE_APPENDED : FILE_REWRITTEN,
                    MAX(file->size, task->offset + task->size));
    else if (!file->failed_write)
        file->failed_write = g_memdup2(fault, sizeof *fault);
    task_end(task, fault);
}

static void write_loaded(struct task *task, const struct fault *fault) {
    const struct file *file = task->node->file;
    struct fault refusal;
    int64_t start = task->appends && file->change != FILE_REWRITTEN ? file->base : 0;
    if (fault || waitlist_is_empty(&task->waiters)) {
        task_end(task, fault);
    } else if (!fits(task->offset - start, task->size, &refusal) ||
               !fits(file->size - start, 0, &refusal)) {
        on_written(task, &refusal);
    } else {
        *(bool *)task->out = true;
        task_use_disk(task, write_spool, on_written);
    }
}

/* Nobody can read back a removed file of which there is no copy. */
static void load_for_change(struct task *task, task_step *next) {
    if (task->node->removed)
        next(task, NULL);
    else
        file_load(task, next);
}

static void run_write(struct task *task) {
    struct ws_node *node = task->node;
    struct file *file = node->file;
    if (!task->appends) {
        load_for_change(task, write_loaded);
        return;
    }
    if (file->change == FILE_UNCHANGED) {
        if (!file_is_current(node)) {
            file_drop_copy(file);
            file->size = node->stat.size;
        }
        file->base = file->size;
    }
    task->offset = file->size;
    write_loaded(task, NULL);
}

void ws_write(struct ws_node *node, int64_t offset, const void *bytes, size_t size, bool *taken,
              struct waiter *waiter) {
    struct task task = {
        .node = node,
        .run = run_write,
        .appends = offset == WS_APPEND,
        .offset = offset,
        .size = (int64_t)size,
        .bytes = g_memdup2(bytes, size),
        .out = taken,
    };
    task_start(&task, waiter);
}

static bool resize_spool(struct task *task, struct fault *fault) {
    return have_spool(task, fault) && (ftruncate(task->node->file->spool, task->size) == 0 ||
                                       fault_set_disk(fault, errno, "spooling the file"));
}

static void on_resized(struct task *task, const struct fault *fault) {
    if (!fault)
        note_change(task->node->file, FILE_REWRITTEN, task->size);
    task_end(task, fault);
}

static void resize_loaded(struct task *task, const struct fault *fault) {
    if (fault || waitlist_is_empty(&task->waiters))
        task_end(task, fault);
    else
        task_use_disk(task, resize_spool, on_resized);
}

static void run_resize(struct task *task) {
    struct file *file = task->node->file;
    struct fault refusal;
    if (!fits(0, task->size, &refusal)) {
        task_end(task, &refusal);
    } else if (task->size > 0) {
        load_for_change(task, resize_loaded);
    } else {
        struct ws_attributes pending = file->attributes;
        file_set_copy(task->node, -1, 0);
        file->attributes = pending;
        on_resized(task, NULL);
    }
}

void ws_resize(struct ws_node *node, int64_t size, struct waiter *waiter) {
    task_start(&(struct task){.node = node, .run = run_resize, .size = size}, waiter);
}
