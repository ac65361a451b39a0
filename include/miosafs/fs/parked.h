/*
 * A call that the kernel waits on. Every operation that cannot answer at once parks its request
 * here, so that it ends on a signal and with the mount. Its deadline is that of the work it joins.
 */
#pragma once

#include "miosafs/base/timer.h"
#include "miosafs/base/waitlist.h"
#include "miosafs/fs/mount.h"

struct parked;

struct parked_kind {
    size_t size; /* of the caller's struct, whose first member is the struct parked */

    /*
     * The waiter was woken. Answer through parked_end, or wait again. Without `resume`, a fault is
     * answered with its errno, and success goes to `succeed`, or without that is answered with 0.
     */
    void (*resume)(struct parked *parked, const struct fault *fault);

    /* Optional: answers through parked_end when the caller gives up. The default is `code`. */
    void (*abandon)(struct parked *parked, int code);

    /* Optional: frees what the caller's struct holds, however the call ends. */
    void (*finish)(struct parked *parked);

    /*
     * The wait has no deadline, as on a pipe, so every signal ends it. Other waits ride out
     * SIGCHLD, SIGWINCH, SIGURG and SIGCONT: few programs expect EINTR from a file.
     */
    bool endless;

    /*
     * It also ends before its caller stops, or handles a signal that does not ask it to end. The
     * guest makes a change even so, and the kernel restarts no call that was answered with EINTR.
     */
    bool is_as_on_disk;

    void (*succeed)(struct parked *parked);
};

/*
 * Every request gets exactly one reply. When its operation returns, it has either had that reply
 * or is parked, and so in the mount's `parked`. Only parked_end gives it back, and frees this.
 */
struct parked {
    union { /* give one of these to the work */
        struct waiter waiter;
        struct bytes_waiter fetch;
    };
    const struct parked_kind *kind;
    fuse_req_t request;
    struct timer signal_check, read_timeout;
    void (*report_timeout)(struct parked *parked, const struct fault *fault);
    GList link;
};

/* Returns the caller's struct, zeroed. It is gone once the waiter has been woken and answered. */
void *parked_begin(fuse_req_t request, const struct parked_kind *kind);

/* For a read: it is abandoned after the option `read_timeout`, and `report` gets the fault first.
 */
void parked_limit_read(struct parked *parked,
                       void (*report)(struct parked *, const struct fault *));

/* Leaves the work, calls `finish`, frees, and returns the request for its one reply. */
fuse_req_t parked_end(struct parked *parked);

/* Abandons every call, as the mount ends. */
void parked_abandon_all(struct fs *fs);
