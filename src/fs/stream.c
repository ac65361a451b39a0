/* Files that are read like a pipe. */
#include "miosafs/fs/handle.h"

#include <errno.h>

struct stream_call {
    struct parked parked;
    struct handle *handle;
    size_t size;
    uint64_t position;
    struct bytes_waiter peeked;
};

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
    static const struct parked_kind starting = {sizeof(struct handle_call), on_opened,
                                                .abandon = handle_abandon_open};
    static const struct parked_kind beginning = {sizeof(struct handle_call), on_begun,
                                                 .abandon = handle_abandon_open};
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
        on_opened(&handle_park(handle, request, &starting)->parked, NULL);
    else if (stream->begin)
        stream->begin(handle, &handle_park(handle, request, &beginning)->parked.waiter);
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

static void serve(struct parked *parked, const struct fault *unused);

static void on_peeked(struct waiter *waiter, const struct fault *fault) {
    struct stream_call *call = CONTAINER_OF(waiter, struct stream_call, peeked.waiter);
    struct handle *handle = call->handle;
    g_autoptr(GBytes) output = g_steal_pointer(&call->peeked.bytes);
    if (fault) {
        place_refuse(&handle->place, NULL, parked_end(&call->parked), fault);
    } else if (handle->size < 0 && handle->reader.position != call->position) {
        serve(&call->parked, NULL); /* another read of the same pipe has taken these bytes */
    } else {
        size_t size;
        const char *bytes = g_bytes_get_data(output, &size);
        if (fuse_reply_buf(parked_end(&call->parked), bytes, size) == 0)
            handle->place.entry->stream->advance(handle, size);
    }
}

static void serve(struct parked *parked, const struct fault *unused G_GNUC_UNUSED) {
    struct stream_call *call = (struct stream_call *)parked;
    struct handle *handle = call->handle;
    const struct stream *stream = handle->place.entry->stream;
    struct session *session = handle_session(handle);
    struct fault ending;
    call->position = handle->reader.position;
    if (stream->has_output(handle))
        stream->peek(handle, call->size, &call->peeked);
    else if (stream_news(handle))
        waitlist_add(stream_news(handle), &parked->waiter);
    else if (!session && stream->ending(handle))
        place_refuse(&handle->place, NULL, parked_end(parked), stream->ending(handle));
    else if (!session || session_ended_cleanly(session, &ending))
        fuse_reply_buf(parked_end(parked), NULL, 0);
    else /* it has its line in `errors` already */
        fuse_reply_err(parked_end(parked), ending.code);
}

static void finish_read(struct parked *parked) {
    waiter_leave(&((struct stream_call *)parked)->peeked.waiter);
}

void stream_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                 bool may_block) {
    static const struct parked_kind like_pipe = {sizeof(struct stream_call), .resume = serve,
                                                 .finish = finish_read, .endless = true};
    static const struct parked_kind like_file = {sizeof(struct stream_call), .resume = serve,
                                                 .finish = finish_read};
    if (handle->size >= 0)
        handle->reader.position = (uint64_t)offset;
    if (!may_block && !stream_is_readable(handle)) {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
        return;
    }
    struct stream_call *call = parked_begin(request, handle->size < 0 ? &like_pipe : &like_file);
    call->handle = handle;
    call->size = size;
    call->peeked.waiter.wake = on_peeked;
    serve(&call->parked, NULL);
}
