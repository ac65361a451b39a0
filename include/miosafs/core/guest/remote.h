/* Something of ours that is alive in a guest or on the service, and must not be left there. */
#pragma once

#include "miosafs/core/account/sandbox.h"

enum remote_kind {
    REMOTE_TERMINAL,
    REMOTE_COMMAND,
    REMOTE_JOBS, /* in the holder: one that was kept, or all the others of one channel */
};

/* Whoever makes it announces it, and ends with remote_forget or remote_clean_up. */
struct remote {
    struct sandbox *sandbox;
    enum remote_kind kind;
    char *id;                /* a terminal's session id, a command's token, or a number in hex */
    int bar_sec;             /* for how long its start may yet arrive, and must be prevented */
    bool was_stopped;        /* its sandbox, so that only files can be left */
    bool can_wait;           /* for spare rate budget, as a whole fleet of feeds may end at once */
    int64_t delay_ms;        /* before the first attempt */
    struct waitlist *sooner; /* ends that delay */
    void (*released)(struct remote *remote, bool is_gone, struct waiter *waiter);
};

static inline struct remote *remote_announce(struct sandbox *sandbox, enum remote_kind kind,
                                             const char *id) {
    return sandbox->account->settings.track_remote(sandbox, kind, id);
}

/* It ended by itself. Accepts NULL. */
static inline void remote_forget(struct remote *remote) {
    if (remote)
        remote->released(remote, true, NULL);
}

/* Retried until it is gone. `waiter`, if any, gets the first attempt's outcome. Accepts NULL. */
static inline void remote_clean_up(struct remote *remote, struct waiter *waiter) {
    if (remote)
        remote->released(remote, false, waiter);
}

/* The same after a delay, which ends early when `sooner` is woken or the mount ends. */
static inline void remote_clean_up_later(struct remote *remote, int64_t delay_ms,
                                         struct waitlist *sooner) {
    if (!remote)
        return;
    remote->delay_ms = delay_ms;
    remote->sooner = sooner;
    remote_clean_up(remote, NULL);
}
