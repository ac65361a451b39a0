/* reverse.c keeps a listener in the guest, and reverse_target.c connects what that accepts. */
#pragma once

#include "miosafs/core/ports/connection.h"
#include "miosafs/core/ports/reverse.h"

#define REVERSE_CONNECTIONS_MAX 256

/*
 *   STARTING -> LISTENING        any state -> REMOVED
 *      ^  |        |
 *      |  v        v
 *     WAITING <----+     for the sandbox to run, for its next use, or for a delay to pass
 */
enum reverse_state {
    REVERSE_WAITING,
    REVERSE_STARTING,
    REVERSE_LISTENING,
    REVERSE_IS_HERE, /* a local sandbox has that port already */
    REVERSE_REMOVED,
};

/*
 * Reference-counted: the sandbox's list holds it, and so does each connection. Invariants:
 * - It has a `listener` only while it is starting or listening.
 * - `accepted` is 0 unless it listens, and `connections` is at most REVERSE_CONNECTIONS_MAX.
 * - Nothing that the guest sends changes `local`.
 */
struct reverse {
    struct gate_pass pass;
    struct reverse_end guest, local;
    enum reverse_state state;
    struct guest_job *listener;
    uint64_t listener_id;
    bool is_established; /* its verb has succeeded, so that no failure removes it */
    int failures;        /* in a row, that may have been activity */
    int64_t delay_ms;    /* before the latest attempt */

    uint64_t accepted; /* by the guest, and not yet taken */
    unsigned connections;
    bool is_connecting;    /* to `local`, which it does for one at a time */
    bool has_told_refusal; /* since `local` last answered */

    struct waitlist established;
    struct waiter ending, tie, phase_changed, used;
    struct timer retry;
    GList link;
};

struct reverse *reverse_ref(struct reverse *reverse);
void reverse_unref(struct reverse *reverse);

/* Adds a line to `errors`. */
void reverse_report(const struct reverse *reverse, const struct fault *fault);

/* Gives up the listener, and with it all that it has accepted; and starts another soon. */
void reverse_restart(struct reverse *reverse, const struct fault *why);

/* Takes the next connection that the guest has accepted, if there is one and there is room. */
void reverse_connect_next(struct reverse *reverse);
