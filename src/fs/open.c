/* Opening a file of the tree. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/handle.h"
#include "miosafs/fs/temporary.h"

#include <errno.h>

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
        session_attach(handle_session(handle), &handle_park(handle, request, &kind)->parked.waiter);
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
