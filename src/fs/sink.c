/* Files that are written to. Offsets mean nothing, and a write is taken whole or not at all. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/handle.h"

#include <assert.h>
#include <errno.h>

bool sink_begin(struct handle *handle, struct fault *fault) {
    const struct sink *sink = handle->place.entry->sink;
    if (!handle_writes(handle))
        return true;
    handle->is_writing = !sink->begin || sink->begin(handle, fault);
    return handle->is_writing;
}

static void refuse(struct handle *handle, fuse_req_t request, const struct fault *fault) {
    /* Where the writes of an open stand or fall together, each later call repeats the fault. */
    if (!handle->was_refused || !handle->place.entry->sink->end)
        place_report(&handle->place, NULL, fault);
    handle->was_refused = true;
    fuse_reply_err(request, fault->code);
}

static void on_written(struct parked *parked, const struct fault *fault) {
    struct handle_call call = *(struct handle_call *)parked;
    call.handle->stopped_by = fault ? fault->code : 0;
    if (fault)
        refuse(call.handle, parked_end(parked), fault);
    else
        fuse_reply_write(parked_end(parked), call.size);
}

static void abandon_write(struct parked *parked, int code) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    struct fault fault;
    fault_set(&fault, EIO, "", "the write was interrupted");
    fault_doubt_outcome(&fault);
    handle->stopped_by = fault.code;
    if (handle->place.entry->sink->stops_at_failure)
        place_report(&handle->place, NULL, &fault);
    fuse_reply_err(parked_end(parked), code);
}

static void on_drained(struct parked *parked, const struct fault *fault) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    struct waitlist *congestion = handle->place.entry->sink->congestion(handle);
    if (congestion && !fault)
        waitlist_add(congestion, &parked->waiter);
    else
        on_written(parked, fault);
}

/* The bytes are kept, so EINTR would make the writer drop them or send them twice. */
static void abandon_piped_write(struct parked *parked, int code) {
    if (code == EINTR)
        on_written(parked, NULL);
    else
        fuse_reply_err(parked_end(parked), code);
}

static void finish_write(struct parked *parked) {
    struct node *node = ((struct handle_call *)parked)->handle->node;
    assert(node->parked_writes > 0);
    node->parked_writes--;
}

void sink_write(struct handle *handle, fuse_req_t request, const char *bytes, size_t size,
                bool may_block) {
    static const struct parked_kind plain = {sizeof(struct handle_call), on_written, abandon_write,
                                             .finish = finish_write};
    static const struct parked_kind piped = {sizeof(struct handle_call), on_drained,
                                             abandon_piped_write, .finish = finish_write};
    const struct sink *sink = handle->place.entry->sink;
    if (sink->stops_at_failure && handle->stopped_by) {
        fuse_reply_err(request, handle->stopped_by);
        return;
    }
    if (sink->congestion && !may_block && sink->congestion(handle)) {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
        return;
    }
    struct handle_call *call =
        handle_park(handle, request, sink->congestion && may_block ? &piped : &plain);
    call->size = size;
    handle->node->parked_writes++;
    sink->write(handle, bytes, size, &call->parked.waiter);
}

static void on_flushed(struct parked *parked, const struct fault *fault) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    if (fault)
        refuse(handle, parked_end(parked), fault);
    else
        fuse_reply_err(parked_end(parked), 0);
}

void tree_flush(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file) {
    static const struct parked_kind kind = {sizeof(struct handle_call), .resume = on_flushed};
    struct handle *handle = handle_of(file);
    const struct sink *sink = handle->place.entry->sink;
    handle->stopped_by = 0;
    if (handle->is_writing && sink->flush)
        sink->flush(handle, &handle_park(handle, request, &kind)->parked.waiter);
    else
        fuse_reply_err(request, 0);
}
