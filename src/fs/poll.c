/* select, poll and epoll. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/handle.h"

#include <poll.h>

static void on_readable(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    fuse_lowlevel_notify_poll(CONTAINER_OF(waiter, struct handle, readable)->poll);
}

static void on_writable(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    fuse_lowlevel_notify_poll(CONTAINER_OF(waiter, struct handle, writable)->poll);
}

static struct waitlist *congestion_of(const struct handle *handle) {
    const struct sink *sink = handle->place.entry->sink;
    return handle->is_writing && sink->congestion ? sink->congestion(handle) : NULL;
}

/* Also while it is ready, as edge-triggered epoll wants to hear of each new output. */
void handle_watch(struct handle *handle) {
    const struct entry *entry = handle->place.entry;
    struct session *session = handle_session(handle);
    if (!handle->poll || (!entry->stream && !entry->awaits_end && !congestion_of(handle)) ||
        (session && session_has_ended(session)))
        return;
    struct waitlist *news = entry->stream ? stream_news(handle) : &session->changed;
    handle->readable.wake = on_readable;
    handle->writable.wake = on_writable;
    if (!handle->readable.list && news)
        waitlist_add(news, &handle->readable);
    if (!handle->writable.list && congestion_of(handle))
        waitlist_add(congestion_of(handle), &handle->writable);
}

static unsigned readiness(const struct handle *handle) {
    const unsigned in = POLLIN | POLLRDNORM, out = POLLOUT | POLLWRNORM;
    const struct entry *entry = handle->place.entry;
    if (entry->awaits_end)
        return session_has_ended(handle_session(handle)) ? in : 0;
    if (!entry->stream)
        return congestion_of(handle) ? in : in | out;
    unsigned events = handle->is_writing && !congestion_of(handle) ? out : 0;
    if (handle_reads(handle) && stream_is_readable(handle))
        events |= entry->stream->has_output(handle) ? in : in | POLLHUP;
    return events;
}

void tree_poll(fuse_req_t request, struct fuse_file_info *file, struct fuse_pollhandle *poll) {
    struct handle *handle = handle_of(file);
    if (poll) {
        g_clear_pointer(&handle->poll, fuse_pollhandle_destroy);
        handle->poll = poll;
    }
    handle_watch(handle);
    fuse_reply_poll(request, readiness(handle));
}
