/* Files with one content for each open. It is fetched in the open, so that fstat knows its size. */
#include "miosafs/fs/handle.h"
#include "miosafs/fs/parked.h"

#include <errno.h>

struct load {
    struct parked parked;
    struct handle *handle;
    struct text_waiter fetch;
    bool is_open;
    size_t size; /* of the read */
    off_t offset;
};

static void keep(struct handle *handle, GBytes *text) {
    handle_set_size(handle, (int64_t)g_bytes_get_size(text));
    g_bytes_unref(handle->snapshot);
    handle->snapshot = text;
}

static void reply_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset) {
    size_t content_size;
    const void *content = g_bytes_get_data(handle->snapshot, &content_size);
    handle->was_read = true;
    reply_part(request, content, content_size, size, offset);
}

static void on_fetched(struct waiter *waiter, const struct fault *fault) {
    struct load load = *CONTAINER_OF(waiter, struct load, fetch.waiter);
    struct handle *handle = load.handle;
    fuse_req_t request = parked_end(&CONTAINER_OF(waiter, struct load, fetch.waiter)->parked);
    if (!fault)
        keep(handle, load.fetch.text ? load.fetch.text : handle->place.entry->text(&handle->place));
    if (load.is_open)
        handle_reply_open(handle, request, fault);
    else if (fault)
        place_refuse(&handle->place, NULL, request, fault);
    else
        reply_read(handle, request, load.size, load.offset);
}

static void on_session_changed(struct parked *parked, const struct fault *fault G_GNUC_UNUSED) {
    struct load *load = (void *)parked;
    struct session *session = handle_session(load->handle);
    if (!session_has_ended(session)) {
        waitlist_add(&session->changed, &parked->waiter);
        return;
    }
    load->fetch.text = session_wait_text(session);
    on_fetched(&load->fetch.waiter, NULL);
}

static void abandon(struct parked *parked, int code) {
    struct load *load = (void *)parked;
    struct handle *unopened = load->is_open ? load->handle : NULL;
    waiter_leave(&load->fetch.waiter);
    fuse_reply_err(parked_end(parked), code);
    if (unopened)
        handle_destroy(unopened);
}

static struct load *park(struct handle *handle, fuse_req_t request) {
    static const struct parked_kind fetching = {.size = sizeof(struct load), .abandon = abandon};
    static const struct parked_kind awaiting_end = {
        .size = sizeof(struct load),
        .resume = on_session_changed,
        .endless = true,
    };
    struct load *load =
        parked_begin(request, handle->place.entry->awaits_end ? &awaiting_end : &fetching);
    load->handle = handle;
    load->fetch.waiter.wake = on_fetched;
    return load;
}

static void start(struct load *load, bool may_block) {
    const struct place *place = &load->handle->place;
    if (place->entry->awaits_end)
        on_session_changed(&load->parked, NULL);
    else if (place->entry->fetch)
        place->entry->fetch(place, may_block, &load->fetch);
    else
        on_fetched(&load->fetch.waiter, NULL);
}

static bool would_block(const struct handle *handle) {
    return handle->place.entry->awaits_end && !session_has_ended(handle_session(handle));
}

void snapshot_open(struct handle *handle, fuse_req_t request) {
    /* `wait` blocks in the read instead, so that it can be opened first, and polled. */
    if (would_block(handle)) {
        handle_reply_open(handle, request, NULL);
        return;
    }
    struct load *load = park(handle, request);
    load->is_open = true;
    start(load, !(handle->flags & O_NONBLOCK));
}

void snapshot_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                   bool may_block) {
    if (handle->snapshot && (offset > 0 || !handle->was_read)) {
        reply_read(handle, request, size, offset);
    } else if (would_block(handle) && !may_block) {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
    } else {
        struct load *load = park(handle, request);
        load->size = size;
        load->offset = offset;
        start(load, may_block);
    }
}
