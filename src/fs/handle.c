#include "miosafs/fs/handle.h"

#include "miosafs/fs/calls.h"
#include "miosafs/fs/temporary.h"

#include <assert.h>
#include <errno.h>
#include <linux/fuse.h>

struct handle *handle_create(struct node *node, int flags, pid_t caller) {
    struct handle *handle = g_new0(struct handle, 1);
    handle->node = node;
    handle->place = node->place;
    handle->place.caller = caller;
    handle->flags = flags;
    if (node->place.command)
        handle->run = run_ref(command_run(node->place.command));
    handle->link.data = handle;
    node->opens++;
    node->looked_up_by = 0;
    handle->told_size = node->told_size;
    node->told_size = 0;
    g_queue_push_tail_link(&node->place.fs->handles, &handle->link);
    return handle;
}

void handle_destroy(struct handle *handle) {
    const struct entry *entry = handle->place.entry;
    g_queue_unlink(&handle->place.fs->handles, &handle->link);
    waiter_leave(&handle->readable);
    waiter_leave(&handle->writable);
    waitlist_wake(&handle->closed, NULL);
    g_clear_pointer(&handle->poll, fuse_pollhandle_destroy);
    if (handle->is_writing && entry->sink->end)
        entry->sink->end(handle);
    if (entry->stream && entry->stream->close)
        entry->stream->close(handle);
    if (handle->place.temporary && handle_writes(handle))
        temporary_expect_rename(handle->place.temporary);
    if (handle->reader_link.data)
        g_queue_unlink(&handle->node->readers, &handle->reader_link);
    g_bytes_unref(handle->snapshot);
    run_unref(handle->run);
    assert(handle->node->opens > handle->node->readers.length);
    handle->node->opens--;
    node_forget(handle->node, 0); /* frees it if the kernel has forgotten it already */
    g_free(handle);
}

void handles_destroy_all(struct fs *fs) {
    for (struct handle *handle; (handle = g_queue_peek_head(&fs->handles));)
        handle_destroy(handle);
}

struct handle *handle_of(const struct fuse_file_info *file) {
    return (struct handle *)(uintptr_t)file->fh;
}

bool handle_reads(const struct handle *handle) {
    return (handle->flags & O_ACCMODE) != O_WRONLY;
}

bool handle_writes(const struct handle *handle) {
    return (handle->flags & O_ACCMODE) != O_RDONLY;
}

bool handle_is_walking(const struct handle *handle) {
    const int flags = O_NONBLOCK | O_NOFOLLOW;
    return !handle_writes(handle) && (handle->flags & flags) == flags;
}

void handle_set_size(struct handle *handle, int64_t size) {
    handle->size = size;
    if (handle->reader_link.data)
        return;
    handle->reader_link.data = handle;
    g_queue_push_tail_link(&handle->node->readers, &handle->reader_link);
}

struct session *handle_session(const struct handle *handle) {
    if (handle->place.terminal)
        return &handle->place.terminal->session;
    return handle->run ? &handle->run->session : NULL;
}

void handle_reply_open(struct handle *handle, fuse_req_t request, const struct fault *fault) {
    const struct entry *entry = handle->place.entry;
    if (fault) {
        place_refuse(&handle->place, NULL, request, fault);
        handle_destroy(handle);
        return;
    }
    /* libfuse cannot say FOPEN_STREAM, without which a parked read blocks a write unkillably. */
    struct fuse_open_out reply = {.fh = (uintptr_t)handle, .open_flags = FOPEN_DIRECT_IO};
    if (entry->stream && handle->size < 0)
        reply.open_flags |= FOPEN_STREAM;
    if (!handle->is_writing || !(entry->sink->flush || entry->sink->stops_at_failure))
        reply.open_flags |= FOPEN_NOFLUSH;
    if (fuse_reply_buf(request, (const char *)&reply, sizeof reply) != 0)
        handle_destroy(handle);
}

struct handle_call *handle_park(struct handle *handle, fuse_req_t request,
                                const struct parked_kind *kind) {
    struct handle_call *call = parked_begin(request, kind);
    call->handle = handle;
    return call;
}

static void report(struct parked *parked, const struct fault *fault) {
    place_report(&((struct handle_call *)parked)->handle->place, NULL, fault);
}

struct handle_call *handle_park_read(struct handle *handle, fuse_req_t request,
                                     const struct parked_kind *kind) {
    struct handle_call *call = handle_park(handle, request, kind);
    parked_limit_read(&call->parked, report);
    return call;
}

struct handle_call *handle_park_open(struct handle *handle, fuse_req_t request,
                                     const struct parked_kind *kind) {
    return (handle_writes(handle) ? handle_park : handle_park_read)(handle, request, kind);
}

void handle_abandon_open(struct parked *parked, int code) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    fuse_reply_err(parked_end(parked), code);
    handle_destroy(handle);
}

static bool begin(struct handle *handle, struct fault *fault) {
    const struct place *place = &handle->place;
    if (place->temporary)
        return !(handle->flags & O_TRUNC) || temporary_resize(place->temporary, 0, fault);
    if (!place->entry->sink && (handle_writes(handle) || (handle->flags & O_TRUNC)))
        return fault_set(fault, EACCES, "only read it", "this file cannot be written");
    return sink_begin(handle, fault);
}

/* `unattached` is why kept work could not be attached, or NULL. */
static void open_now(struct handle *handle, fuse_req_t request, const struct fault *unattached) {
    const struct entry *entry = handle->place.entry;
    struct fault fault;
    if (unattached && entry->attaching == NEEDS_ATTACHING)
        handle_reply_open(handle, request, unattached);
    else if (!begin(handle, &fault))
        handle_reply_open(handle, request, &fault);
    else if (entry->stream)
        stream_open(handle, request);
    else if (handle_reads(handle) && !handle->place.temporary)
        snapshot_open(handle, request);
    else
        handle_reply_open(handle, request, NULL);
}

static void on_attached(struct parked *parked, const struct fault *fault) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    if (fault && handle->place.entry->attaching == TRIES_ATTACHING)
        place_report(&handle->place, NULL, fault);
    open_now(handle, parked_end(parked), fault);
}

static void attach_and_open(struct handle *handle, fuse_req_t request) {
    static const struct parked_kind kind = PARKED_OPEN(on_attached);
    struct fault fault;
    if (handle->place.fs->settings.read_only) {
        fault_set(&fault, EROFS, "mount without ro", "a read-only mount attaches no kept work");
        open_now(handle, request, &fault);
    } else if (handle_is_walking(handle)) {
        fault_set(&fault, EAGAIN, "read it with cat",
                  "it is kept, and a search does not attach it");
        open_now(handle, request, &fault);
    } else {
        session_attach(handle_session(handle),
                       &handle_park_open(handle, request, &kind)->parked.waiter);
    }
}

void tree_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) {
    struct node *node = node_of(request, id);
    int code = place_check(&node->place);
    if (code) {
        fuse_reply_err(request, code);
        return;
    }
    struct handle *handle = handle_create(node, file->flags, fuse_req_ctx(request)->pid);
    const struct session *session = node->place.temporary ? NULL : handle_session(handle);
    if (session && session_needs_attaching(session) &&
        node->place.entry->attaching != NEVER_ATTACHES)
        attach_and_open(handle, request);
    else
        open_now(handle, request, NULL);
}

void tree_read(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size, off_t offset,
               struct fuse_file_info *file) {
    struct handle *handle = handle_of(file);
    bool may_block = !(file->flags & O_NONBLOCK);
    if (file->lock_owner == 0) {
        /* The page cache is asking, for splice or sendfile. Refused, tools fall back to read. */
        fuse_reply_err(request, EINVAL);
    } else if (handle->place.temporary) {
        const GByteArray *content = handle->place.temporary->content;
        reply_part(request, content->data, content->len, size, offset);
    } else if (handle->place.entry->stream) {
        stream_read(handle, request, size, offset, may_block);
    } else {
        snapshot_read(handle, request, size, offset, may_block);
    }
}

void reply_part(fuse_req_t request, const void *content, size_t content_size, size_t size,
                off_t offset) {
    if ((uint64_t)offset >= content_size)
        fuse_reply_buf(request, NULL, 0);
    else
        fuse_reply_buf(request, (const char *)content + offset,
                       MIN(size, content_size - (size_t)offset));
}

void tree_write(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, const char *bytes, size_t size,
                off_t offset, struct fuse_file_info *file) {
    struct handle *handle = handle_of(file);
    struct temporary *temporary = handle->place.temporary;
    struct fault fault;
    if (!temporary)
        sink_write(handle, request, bytes, size, !(file->flags & O_NONBLOCK));
    else if (temporary_write(temporary, bytes, size, (uint64_t)offset, &fault))
        fuse_reply_write(request, size);
    else
        place_refuse(&handle->place, NULL, request, &fault);
}

void tree_release(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file) {
    handle_destroy(handle_of(file));
    fuse_reply_err(request, 0);
}
