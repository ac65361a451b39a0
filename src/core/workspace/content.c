/* Reading and changing an open file. */
#include "file.h"

#include "extents.h"
#include "miosafs/base/disk.h"
#include "walk.h"

#include <errno.h>
#include <unistd.h>

static bool copy_serves(const struct ws_node *node) {
    return node->file->loaded && (file_is_dirty(node) || file_is_current(node));
}

static void on_source_found(struct ws_call *call, const struct fault *fault) {
    if (request_was_rerouted(call->node, fault))
        file_load(call, call->after_source);
    else
        call->after_source(call, fault);
}

static void find_source(struct ws_call *call, const struct fault *fault) {
    struct ws_node *node = call->node;
    if (fault || copy_serves(node) || (node->removed && file_is_dirty(node)))
        call->after_source(call, fault);
    else
        file_find_source(call, call->opens, on_source_found);
}

/* What is appended goes to the end of what the guest has then, so it is stored first. */
static void prepare(struct ws_call *call, call_step *next) {
    const struct file *file = call->node->file;
    call->after_source = next;
    if (file->change == FILE_PATCHED && file->extents->len < EXTENTS_MAX)
        next(call, NULL);
    else if (!ws_is_on_channel(call->node))
        file_load(call, next);
    else if (file->change == FILE_APPENDED || file->change == FILE_PATCHED)
        file_store(call, find_source);
    else
        find_source(call, NULL);
}

static void run_fetch(struct ws_call *call) {
    walk_note_file(call->node);
    call->opens = true;
    call->node->file->was_read = false;
    if (call->node->file->loaded && file_is_dirty(call->node))
        call_end(call, NULL);
    else
        prepare(call, call_end);
}

void ws_fetch(struct ws_node *node, struct waiter *waiter) {
    call_start(&(struct ws_call){.node = node, .run = run_fetch}, waiter);
}

static bool read_spool(struct ws_call *call, struct fault *fault) {
    ssize_t got = pread(call->node->file->spool, call->bytes, (size_t)call->size, call->offset);
    return got == call->size || fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
}

static void deliver(struct ws_call *call, const struct fault *fault) {
    if (!fault && !waitlist_is_empty(&call->waiters))
        *(GBytes **)call->out = g_bytes_new_take(g_steal_pointer(&call->bytes), (size_t)call->size);
    call_end(call, fault);
}

static void read_loaded(struct ws_call *call, const struct fault *fault) {
    call->size = CLAMP(call->node->file->size - call->offset, 0, call->size);
    call->bytes = g_malloc((size_t)call->size);
    if (fault || call->size == 0)
        deliver(call, fault);
    else
        call_use_disk(call, read_spool, deliver);
}

static bool read_extents(struct ws_call *call, struct fault *fault) {
    const struct file *file = call->node->file;
    int64_t end = call->offset + call->size;
    for (guint i = extents_find(file->extents, call->offset); i < file->extents->len; i++) {
        struct extent extent = g_array_index(file->extents, struct extent, i);
        int64_t start = MAX(extent.start, call->offset), size = MIN(extent.end, end) - start;
        if (size <= 0)
            break;
        ssize_t got =
            pread(file->spool, (char *)call->bytes + (start - call->offset), (size_t)size, start);
        if (got != size)
            return fault_set_disk(fault, got < 0 ? errno : EIO, "reading the spool");
    }
    return true;
}

static void on_source_read(struct ws_call *call, const struct fault *fault) {
    if (request_was_rerouted(call->node, fault) && !file_is_dirty(call->node)) {
        g_clear_pointer(&call->bytes, g_free);
        file_load(call, read_loaded);
    } else if (fault || !file_is_dirty(call->node)) {
        call->size = call->got;
        deliver(call, fault);
    } else {
        call_use_disk(call, read_extents, deliver);
    }
}

static void read_prepared(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    file->was_read = true;
    if (fault || file->loaded) {
        read_loaded(call, fault);
    } else if (!file_is_dirty(call->node)) {
        call->bytes = g_malloc((size_t)call->size);
        file_read_source(call, call->size, on_source_read);
    } else {
        call->size = CLAMP(file->size - call->offset, 0, call->size);
        call->bytes = g_malloc0((size_t)call->size);
        bool is_ours = extents_cover(file->extents, call->offset, call->offset + call->size);
        file_read_source(call, is_ours ? 0 : CLAMP(file->base - call->offset, 0, call->size),
                         on_source_read);
    }
}

/* Only the ends bring in the guest's changes to a whole copy, or a log would be fetched for each
 * read. */
static void run_read(struct ws_call *call) {
    const struct file *file = call->node->file;
    bool is_at_an_end = call->offset == 0 || call->offset + call->size > file->size;
    call->opens = call->node->stat.is_generated && call->offset == 0 && file->was_read;
    if (file->loaded &&
        (file_is_dirty(call->node) || (!is_at_an_end && !ws_is_on_channel(call->node))))
        read_loaded(call, NULL);
    else
        prepare(call, read_prepared);
}

void ws_read(struct ws_node *node, int64_t offset, size_t size, GBytes **bytes,
             struct waiter *waiter) {
    struct ws_call call = {
        .node = node,
        .run = run_read,
        .offset = offset,
        .size = (int64_t)size,
        .out = bytes,
    };
    call_start(&call, waiter);
}

static bool fits(const struct ws_node *node, int64_t start, int64_t size, struct fault *fault) {
    return start <= API_FILE_MAX - size || ws_is_on_channel(node) ||
           fault_set(fault, EFBIG, "split it, and join the parts with a command in exec/",
                     "the service moves no file of over 500 MB");
}

static bool have_spool(struct ws_call *call, struct fault *fault) {
    struct file *file = call->node->file;
    if (file->spool < 0)
        file->spool = disk_open(state_dir_of(call->node), fault);
    return file->spool >= 0;
}

static enum file_change change_in_place(const struct file *file) {
    return file->loaded ? FILE_REWRITTEN : FILE_PATCHED;
}

static void note_change(struct file *file, enum file_change change, int64_t size) {
    file->change = MAX(file->change, change);
    file->size = size;
    file->changed_at = wall_clock();
    file->attributes.mtime.tv_nsec = UTIME_OMIT;
    file->is_saved = false;
    g_clear_pointer(&file->failed_write, g_free);
}

static bool write_spool(struct ws_call *call, struct fault *fault) {
    const struct file *file = call->node->file;
    if (!have_spool(call, fault))
        return false;
    if (disk_write(file->spool, call->bytes, (size_t)call->size, call->offset))
        return true;
    fault_set_disk(fault, errno, "spooling the file");
    /* Part of it may lie past the end, where a later hole must read as zeros. */
    if (ftruncate(file->spool, file->size) != 0)
        fault_set_disk(fault, errno, "spooling the file");
    return false;
}

static void on_written(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    if (!fault) {
        note_change(file, call->appends ? FILE_APPENDED : change_in_place(file),
                    MAX(file->size, call->offset + call->size));
        bool joins_all = file->loaded && file->extents->len >= EXTENTS_MAX;
        extents_add(file->extents, joins_all ? 0 : call->offset,
                    joins_all ? file->size : call->offset + call->size);
    } else if (!file->failed_write) {
        file->failed_write = g_memdup2(fault, sizeof *fault);
    }
    call_end(call, fault);
}

static void write_loaded(struct ws_call *call, const struct fault *fault) {
    const struct file *file = call->node->file;
    struct fault refusal;
    int64_t start = call->appends && file->change <= FILE_APPENDED ? file->base : 0;
    if (fault || waitlist_is_empty(&call->waiters)) {
        call_end(call, fault);
    } else if (!fits(call->node, call->offset - start, call->size, &refusal) ||
               !fits(call->node, file->size - start, 0, &refusal)) {
        on_written(call, &refusal);
    } else {
        *(bool *)call->out = true;
        call_use_disk(call, write_spool, on_written);
    }
}

static bool spool_content(struct ws_call *call, struct fault *fault) {
    const struct file *file = call->node->file;
    size_t size;
    const void *bytes = g_bytes_get_data(file->content, &size);
    return have_spool(call, fault) && (disk_write(file->spool, bytes, size, 0) ||
                                       fault_set_disk(fault, errno, "spooling the file"));
}

static void on_content_spooled(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    int spool = file->spool;
    file->spool = -1;
    if (fault)
        disk_close(spool);
    else
        file_set_copy(call->node, spool, (int64_t)g_bytes_get_size(file->content));
    call->after_change(call, fault);
}

/* A small file is rewritten whole, and a large one patched. */
static void begin_change(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    if (!fault && !file->loaded && !file_is_dirty(call->node)) {
        if (file->content) {
            call_use_disk(call, spool_content, on_content_spooled);
            return;
        }
        file->base = file->size = call->node->stat.size;
    }
    call->after_change(call, fault);
}

/* Nobody can read back a removed file of which there is neither a copy nor a source. */
static void load_for_change(struct ws_call *call, call_step *next) {
    call->after_change = next;
    if (call->node->removed)
        begin_change(call, NULL);
    else
        prepare(call, begin_change);
}

static void run_write(struct ws_call *call) {
    struct ws_node *node = call->node;
    struct file *file = node->file;
    if (!call->appends) {
        load_for_change(call, write_loaded);
        return;
    }
    if (file->change == FILE_UNCHANGED) {
        if (!file_is_current(node)) {
            file_drop_copy(file);
            file->size = node->stat.size;
        }
        file->base = file->size;
    }
    call->offset = file->size;
    write_loaded(call, NULL);
}

void ws_write(struct ws_node *node, int64_t offset, const void *bytes, size_t size, bool *taken,
              struct waiter *waiter) {
    struct ws_call call = {
        .node = node,
        .run = run_write,
        .appends = offset == WS_APPEND,
        .offset = offset,
        .size = (int64_t)size,
        .bytes = g_memdup2(bytes, size),
        .out = taken,
    };
    call_start(&call, waiter);
}

static bool resize_spool(struct ws_call *call, struct fault *fault) {
    return have_spool(call, fault) && (ftruncate(call->node->file->spool, call->size) == 0 ||
                                       fault_set_disk(fault, errno, "spooling the file"));
}

static void on_resized(struct ws_call *call, const struct fault *fault) {
    struct file *file = call->node->file;
    if (!fault) {
        note_change(file, change_in_place(file), call->size);
        extents_cut(file->extents, call->size);
        file->base = MIN(file->base, call->size);
        file->allocates |= call->allocates;
        file->was_resized = true;
    }
    call_end(call, fault);
}

static void resize_loaded(struct ws_call *call, const struct fault *fault) {
    if (call->allocates)
        call->size = MAX(call->size, call->node->file->size);
    if (fault || waitlist_is_empty(&call->waiters))
        call_end(call, fault);
    else
        call_use_disk(call, resize_spool, on_resized);
}

static void run_resize(struct ws_call *call) {
    struct file *file = call->node->file;
    struct fault refusal;
    if (!fits(call->node, 0, call->size, &refusal)) {
        call_end(call, &refusal);
    } else if (call->size > 0) {
        load_for_change(call, resize_loaded);
    } else {
        struct file_attributes pending = file->attributes;
        file_drop_source(call->node);
        file_set_copy(call->node, -1, 0);
        file->attributes = pending;
        on_resized(call, NULL);
    }
}

void ws_resize(struct ws_node *node, int64_t size, struct waiter *waiter) {
    call_start(&(struct ws_call){.node = node, .run = run_resize, .size = size}, waiter);
}

void ws_allocate(struct ws_node *node, int64_t size, struct waiter *waiter) {
    call_start(&(struct ws_call){.node = node, .run = run_resize, .allocates = true, .size = size},
               waiter);
}
