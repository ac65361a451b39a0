/*
 * With no mount attached, nothing keeps a sandbox awake. So its timeouts are raised while a kept
 * command runs, and restored afterwards, by whichever mount with the same state_dir is there.
 *
 * None of this wakes a sandbox, and unmounting waits for it. A failure that no waiter hears of goes
 * to `errors`, and is tried again. Each `waiter` may be NULL.
 */
#pragma once

#include "miosafs/core/lifecycle/lifecycle.h"

#define TIMEOUTS_DIRECTORY "timeouts" /* in state_dir, with a record named after each sandbox */

/* The run may take `seconds` more, and the sandbox has just had activity. */
void timeouts_raise(struct sandbox *sandbox, uint64_t run_id, int64_t seconds,
                    struct waiter *waiter);

/* The same for a run that they were raised for; 0 once it has ended, or is not kept any more. */
void timeouts_shorten(struct sandbox *sandbox, uint64_t run_id, int64_t seconds,
                      struct waiter *waiter);

/* The user sets a timeout. It is theirs from then on, even if it has the raised value. */
void timeouts_note_choice(struct sandbox *sandbox, enum timeout_kind kind, int64_t seconds);

/* Gives a new copy its source's own timeouts, if it has inherited raised ones. */
void timeouts_restore_copy(const struct sandbox *source, struct sandbox *copy,
                           struct waiter *waiter);

/* Brings the timeouts in line with the record and the calls above. */
void timeouts_reconcile(struct sandbox *sandbox, struct waiter *waiter);
