/* Files that are read like a pipe. */
#include "miosafs/fs/handle.h"

#include <errno.h>

static void on_opened(struct parked *parked, const struct fault *unused G_GNUC_UNUSED) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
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

static void on_begun(struct parked *parked, const struct fault *fault) {
    struct handle *handle = ((struct handle_call *)parked)->handle;
    handle_reply_open(handle, parked_end(parked), fault);
}

void stream_open(struct handle *handle, fuse_req_t request) {
    static const struct parked_kind starting = PARKED_OPEN(on_opened);
    static const struct parked_kind beginning = PARKED_OPEN(on_begun);
    const struct stream *stream = handle->place.entry->stream;
    bool awaits_start =
        stream->awaits_start &&
        (!(handle->flags & O_NONBLOCK) || handle_session(handle)->state == SESSION_UNSTARTED);
    struct fault fault;
    bool seeks = stream->is_file && stream->is_file(&handle->place);
    handle_set_size(handle, seeks ? stream->size(&handle->place) : -1);
    if (stream->open && !stream->open(handle, &fault))
        handle_reply_open(handle, request, &fault);
    else if (awaits_start)
        on_opened(&handle_park_open(handle, request, &starting)->parked, NULL);
    else if (stream->begin)
        stream->begin(handle, &handle_park_open(handle, request, &beginning)->parked.waiter);
    else
        handle_reply_open(handle, request, NULL);
}

struct waitlist *stream_news(const struct handle *handle) {
    struct session *session = handle_session(handle);
    if (!session)
        return handle->place.entry->stream->news(handle);
    return session_has_ended(session) ? NULL : &session->output;
}

bool stream_is_readable(const struct handle *handle) {
    return handle->place.entry->stream->has_output(handle) || !stream_news(handle);
}

struct stream_call {
    struct handle_call base;
    uint64_t position; /* the handle's, as this call began to peek */
    bool is_peeking;
};

static void serve(struct parked *parked);

static void resume_read(struct parked *parked, const struct fault *fault) {
    struct stream_call *call = (struct stream_call *)parked;
    struct handle *handle = call->base.handle;
    g_autoptr(GBytes) output = g_steal_pointer(&parked->fetch.bytes);
    if (call->is_peeking && fault) {
        place_refuse(&handle->place, NULL, parked_end(parked), fault);
    } else if (!call->is_peeking ||
               (handle->size < 0 && handle->reader.position != call->position)) {
        serve(parked); /* there is news, or another read of the same pipe has taken these bytes */
    } else {
        size_t size;
        const char *bytes = g_bytes_get_data(output, &size);
        if (fuse_reply_buf(parked_end(parked), bytes, size) == 0)
            handle->place.entry->stream->advance(handle, size);
    }
}

static void serve(struct parked *parked) {
    struct stream_call *call = (struct stream_call *)parked;
    struct handle *handle = call->base.handle;
    const struct stream *stream = handle->place.entry->stream;
    struct session *session = handle_session(handle);
    struct fault ending;
    call->position = handle->reader.position;
    call->is_peeking = stream->has_output(handle);
    if (call->is_peeking)
        stream->peek(handle, call->base.size, &parked->fetch);
    else if (stream_news(handle))
        waitlist_add(stream_news(handle), &parked->waiter);
    else if (!session && stream->ending(handle))
        place_refuse(&handle->place, NULL, parked_end(parked), stream->ending(handle));
    else if (!session || session_ended_cleanly(session, &ending))
        fuse_reply_buf(parked_end(parked), NULL, 0);
    else /* it has its line in `errors` already */
        fuse_reply_err(parked_end(parked), ending.code);
}

void stream_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                 bool may_block) {
    static const struct parked_kind like_pipe = {sizeof(struct stream_call), resume_read,
                                                 .endless = true};
    static const struct parked_kind like_file = {sizeof(struct stream_call), .resume = resume_read};
    if (handle->size >= 0)
        handle->reader.position = (uint64_t)offset;
    if (!may_block && !stream_is_readable(handle)) {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
        return;
    }
    struct handle_call *call =
        handle_park_read(handle, request, handle->size < 0 ? &like_pipe : &like_file);
    call->size = size;
    serve(&call->parked);
}
