/* One run of a command's script. It outlives the next run for as long as someone reads it. */
#pragma once

#include "miosafs/base/limits.h"
#include "miosafs/core/exec/input.h"
#include "miosafs/core/exec/output.h"
#include "miosafs/core/session/session.h"

/* How a run will end, from when the mount has decided that until its session ends. */
enum run_ending {
    ENDING_NONE,
    ENDING_TIMEOUT, /* these two wait for the kill to take effect */
    ENDING_KILL,
    ENDING_LOSS, /* its job is gone, and the sandbox's state may say why */
};

/* Whether the sandbox's timeouts are raised for a run, as they must be while it is kept. */
enum run_raise {
    RAISE_NONE,
    RAISE_AT_START,  /* it is kept, and has yet to run */
    RAISE_REQUESTED, /* by this mount, or by the one that kept it; that may have failed */
};

/*
 * Reference-counted. Invariants: it has an `ending` only while it is under way, and then a reason
 * for that. One that is under way is abandoned before its last reference goes.
 */
struct run {
    struct session session; /* the run holds its sandbox */
    struct run_input input;
    struct run_output output;
    int64_t timeout_sec;
    bool drains;    /* as a pipe, it waits for its outputs to close */
    GBytes *script; /* NULL before its start, and before kept work is described */

    int64_t sent_at;    /* the latest attempt to start it */
    struct timer timer; /* its time limit; after a loss, the wait for the sandbox's state */
    struct waiter state_known;

    enum run_ending ending;
    struct fault *ending_reason;
    struct waitlist killed;

    enum run_raise raise;
    struct waiter state_changed;
};

struct run *run_create(struct sandbox *sandbox, const char *name);
struct run *run_ref(struct run *run);
void run_unref(struct run *run);

void run_start(struct run *run, GBytes *script, int64_t timeout_sec, enum intent intent);

/* Shortens the time limit of a running one. False if that would lengthen it. */
bool run_limit_time(struct run *run, int64_t timeout_sec);

/* `waiter` is woken once it has ended; with a fault if it may live on. */
void run_kill(struct run *run, struct waiter *waiter);

/* To its process group, if it runs. `waiter` is woken once the guest has sent it. */
void run_signal(struct run *run, int number, struct waiter *waiter);

/* Has whatever writes to a running pipe's stdout get SIGPIPE. */
bool run_close_output(struct run *run, struct fault *fault);

/* Ends it here at once, kept or not, and leaves the killing to the clean-up. */
void run_abandon(struct run *run);

/* The guest saves a kept run to its disk, which must then be synced before a stop or a copy. */
void run_note_saving(const struct run *run);

GBytes *run_status_text(const struct run *run);

/* kept_timeouts.c. The first is session_keep, which also waits for the sandbox's timeouts. */
void run_keep(struct run *run, bool is_kept, struct waiter *waiter);
void kept_timeouts_follow(struct run *run);  /* before its start, or once it is restored */
void kept_timeouts_shorten(struct run *run); /* after run_limit_time */
