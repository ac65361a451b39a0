/* One run of a command's script. It outlives the next run for as long as someone reads it. */
#pragma once

#include "miosafs/base/limits.h"
#include "miosafs/core/exec/input.h"
#include "miosafs/core/exec/output.h"
#include "miosafs/core/session/session.h"

/* Reference-counted. One that is under way must be abandoned before its last reference goes. */
struct run {
    struct session session; /* the run holds its sandbox */
    struct run_input input;
    struct run_output output;
    int64_t timeout_sec;
    GBytes *script; /* NULL before its start, and before kept work is described */

    int64_t sent_at;    /* the latest attempt to start it */
    struct timer timer; /* its time limit; after a loss, the wait for the sandbox's state */
    struct waiter state_known;

    /* Once it is being killed, or is lost: the status that it will get, and why. */
    int verdict;
    struct fault *verdict_reason;
    struct waitlist killed;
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

/* Ends it here at once, kept or not, and leaves the killing to the clean-up. */
void run_abandon(struct run *run);

/* If it is kept, the guest saves it; so that disk is synced before the next stop or copy. A local
 * one needs none. */
void run_note_saving(const struct run *run);

GBytes *run_status_text(const struct run *run);
