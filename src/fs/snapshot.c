/* Files with one content for each open. It is fetched in the open, so that fstat knows its size. */
#include "miosafs/fs/handle.h"

#include <errno.h>

struct load {
    struct parked parked;
    struct handle *handle;
    struct bytes_waiter fetch;
    bool is_open;
    size_t size; /* of the read */
    off_t offset;
};

static void keep(struct handle *handle, GBytes *text) {
    handle_set_size(handle, (int64_t)g_bytes_get_size(text));
    g_bytes_unref(handle->snapshot);
    handle->shift = 0;
    handle->snapshot = text;
}

/*
 * Some tools take the size from a stat before the open, and read backwards from there. Where the
 * open has fetched another size, they get the true end, and an error rather than a false start.
 */
static void follow_told_size(struct handle *handle, size_t size, off_t offset) {
    int64_t shift = handle->size - handle->told_size;
    bool ends_there = handle->place.entry->fetch && offset + (off_t)size == handle->told_size;
    if (ends_there && (offset > 0 || (shift > 0 && handle->told_size != UNKNOWN_SIZE)))
        handle->shift = shift;
}

static void reply_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset) {
    if (!handle->was_read)
        follow_told_size(handle, size, offset);
    handle->was_read = true;
    handle->was_read_from_start |= offset == 0;
    if (offset == 0 && handle->shift > 0) {
        struct fault fault;
        fault_set(&fault, EOVERFLOW, "read the whole file", "it is longer than stat could know");
        place_refuse(&handle->place, NULL, request, &fault);
        return;
    }
    off_t start = MAX(offset + handle->shift, 0);
    off_t end = MAX(offset + handle->shift + (off_t)size, 0);
    reply_part(request, g_bytes_get_data(handle->snapshot, NULL), (size_t)handle->size,
               (size_t)(end - start), start);
}

static void on_fetched(struct waiter *waiter, const struct fault *fault) {
    struct load load = *CONTAINER_OF(waiter, struct load, fetch.waiter);
    struct handle *handle = load.handle;
    fuse_req_t request = parked_end(&CONTAINER_OF(waiter, struct load, fetch.waiter)->parked);
    if (!fault)
        keep(handle,
             load.fetch.bytes ? load.fetch.bytes : handle->place.entry->text(&handle->place));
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
    load->fetch.bytes = session_wait_text(session);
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
    bool is_known = !may_block && !handle_is_walking(load->handle) && place->entry->is_known &&
                    place->entry->is_known(place);
    if (place->entry->awaits_end)
        on_session_changed(&load->parked, NULL);
    else if (place->entry->fetch && !is_known)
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
    if (handle->snapshot && (offset > 0 || !handle->was_read_from_start)) {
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
