/* Files that are read like a pipe. */
#include "miosafs/fs/handle.h"
#include "miosafs/fs/parked.h"

#include <errno.h>

struct stream_call {
    struct parked parked;
    struct handle *handle;
    size_t size;
};

static void on_opened(struct parked *parked, const struct fault *unused G_GNUC_UNUSED) {
    struct handle *handle = ((struct stream_call *)parked)->handle;
    struct session *session = handle_session(handle);
    struct fault ending;
    if (session->state == SESSION_STARTING)
        waitlist_add(&session->changed, &parked->waiter);
    else if (!session->started_at && !account_is_open(handle->place.fs->account, &ending))
        handle_reply_open(handle, parked_end(parked), &ending);
    else
        handle_reply_open(handle, parked_end(parked),
                          session->state == SESSION_FAILED ? session->reason : NULL);
}

static void abandon_open(struct parked *parked, int code) {
    struct handle *handle = ((struct stream_call *)parked)->handle;
    fuse_reply_err(parked_end(parked), code);
    handle_destroy(handle);
}

void stream_open(struct handle *handle, fuse_req_t request) {
    static const struct parked_kind kind = {
        .size = sizeof(struct stream_call),
        .resume = on_opened,
        .abandon = abandon_open,
    };
    const struct stream *stream = handle->place.entry->stream;
    bool may_block =
        !(handle->flags & O_NONBLOCK) || handle_session(handle)->state == SESSION_UNSTARTED;
    struct fault fault;
    handle_set_size(handle, stream->seeks_when_final ? stream->final_size(&handle->place) : -1);
    if (stream->open && !stream->open(handle, &fault)) {
        handle_reply_open(handle, request, &fault);
    } else if (stream->open && may_block) {
        struct stream_call *call = parked_begin(request, &kind);
        call->handle = handle;
        on_opened(&call->parked, NULL);
    } else {
        handle_reply_open(handle, request, NULL);
    }
}

bool stream_is_readable(const struct handle *handle) {
    return handle->place.entry->stream->has_output(handle) ||
           session_has_ended(handle_session(handle));
}

static void reply_read(struct handle *handle, fuse_req_t request, size_t size) {
    const struct stream *stream = handle->place.entry->stream;
    struct fault fault;
    if (!stream->has_output(handle)) {
        /* An ending that is not clean has its line in `errors` already. */
        if (session_ended_cleanly(handle_session(handle), &fault))
            fuse_reply_buf(request, NULL, 0);
        else
            fuse_reply_err(request, fault.code);
        return;
    }
    g_autoptr(GBytes) output = stream->peek(handle, size, &fault);
    if (!output) {
        place_refuse(&handle->place, NULL, request, &fault);
        return;
    }
    const char *bytes = g_bytes_get_data(output, &size);
    if (fuse_reply_buf(request, bytes, size) == 0)
        stream->advance(handle, size);
}

static void on_output(struct parked *parked, const struct fault *unused G_GNUC_UNUSED) {
    struct stream_call call = *(struct stream_call *)parked;
    if (stream_is_readable(call.handle))
        reply_read(call.handle, parked_end(parked), call.size);
    else
        waitlist_add(&handle_session(call.handle)->output, &parked->waiter);
}

void stream_read(struct handle *handle, fuse_req_t request, size_t size, bool may_block) {
    static const struct parked_kind kind = {
        .size = sizeof(struct stream_call),
        .resume = on_output,
        .endless = true,
    };
    if (stream_is_readable(handle)) {
        reply_read(handle, request, size);
    } else if (may_block) {
        struct stream_call *call = parked_begin(request, &kind);
        call->handle = handle;
        call->size = size;
        waitlist_add(&handle_session(handle)->output, &call->parked.waiter);
    } else {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
    }
}
