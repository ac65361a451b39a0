/* Files with one content for each open. It is fetched in the open, so that fstat knows its size. */
#include "miosafs/fs/handle.h"

#include <errno.h>

/* Takes what has been fetched for the call, or else what is known. */
static void keep(const struct handle_call *call) {
    struct handle *handle = call->handle;
    const struct entry *entry = handle->place.entry;
    GBytes *text = call->parked.fetch.bytes;
    if (!text)
        text = entry->awaits_end ? session_wait_text(handle_session(handle))
                                 : entry->text(&handle->place);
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

static bool would_block(const struct handle *handle) {
    return handle->place.entry->awaits_end && !session_has_ended(handle_session(handle));
}

static void on_fetched_for_open(struct parked *parked, const struct fault *fault) {
    struct handle_call call = *(struct handle_call *)parked;
    if (!fault)
        keep(&call);
    handle_reply_open(call.handle, parked_end(parked), fault);
}

static void on_fetched_for_read(struct parked *parked, const struct fault *fault) {
    struct handle_call call = *(struct handle_call *)parked;
    if (fault) {
        place_refuse(&call.handle->place, NULL, parked_end(parked), fault);
        return;
    }
    keep(&call);
    reply_read(call.handle, parked_end(parked), call.size, call.offset);
}

static void on_session_changed(struct parked *parked, const struct fault *fault G_GNUC_UNUSED) {
    const struct handle *handle = ((struct handle_call *)parked)->handle;
    if (would_block(handle))
        waitlist_add(&handle_session(handle)->changed, &parked->waiter);
    else
        on_fetched_for_read(parked, NULL);
}

static void load(struct handle_call *call, bool may_block) {
    const struct place *place = &call->handle->place;
    bool is_known = !may_block && !handle_is_walking(call->handle) && place->entry->is_known &&
                    place->entry->is_known(place);
    if (place->entry->fetch && !place->entry->awaits_end && !is_known)
        place->entry->fetch(place, may_block, &call->parked.fetch);
    else
        call->parked.kind->resume(&call->parked, NULL);
}

void snapshot_open(struct handle *handle, fuse_req_t request) {
    static const struct parked_kind kind = PARKED_OPEN(on_fetched_for_open);
    static const struct fault unwalked = {EAGAIN, "a search runs nothing in the guest",
                                          "read it with cat", ""};
    /* `wait` blocks in the read instead, so that it can be opened first, and polled. */
    if (would_block(handle))
        handle_reply_open(handle, request, NULL);
    else if (handle->place.entry->refuses_walks && handle_is_walking(handle))
        handle_reply_open(handle, request, &unwalked);
    else
        load(handle_park_open(handle, request, &kind), !(handle->flags & O_NONBLOCK));
}

void snapshot_read(struct handle *handle, fuse_req_t request, size_t size, off_t offset,
                   bool may_block) {
    static const struct parked_kind fetching = {sizeof(struct handle_call),
                                                .resume = on_fetched_for_read};
    static const struct parked_kind awaiting_end = {sizeof(struct handle_call), on_session_changed,
                                                    .endless = true};
    if (handle->snapshot && (offset > 0 || !handle->was_read_from_start)) {
        reply_read(handle, request, size, offset);
    } else if (would_block(handle) && !may_block) {
        handle_watch(handle);
        fuse_reply_err(request, EAGAIN);
    } else {
        struct handle_call *call = handle_park_read(
            handle, request, handle->place.entry->awaits_end ? &awaiting_end : &fetching);
        call->size = size;
        call->offset = offset;
        load(call, may_block);
    }
}
