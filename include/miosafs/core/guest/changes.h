/* Changes that a caller has been told are made, and that its guest does not have yet. */
#pragma once

#include "miosafs/core/account/sandbox.h"

struct change_ticket;

/* The mount does not end before it. Of the failures, the first is kept for changes_went_well. */
struct change_ticket *changes_begin(struct sandbox *sandbox);
void changes_end(struct change_ticket *ticket, const struct fault *fault);

/* The kernel may show files as they are now for that long, whatever happens to them. */
void changes_note_lease(struct sandbox *sandbox, int64_t length_ms);

/* With `and_leases`, what is about to happen in the guest must show at once. */
bool changes_are_pending(const struct sandbox *sandbox, bool and_leases);

/* Wakes `waiter`, with no fault, once all that are pending now have ended. */
void changes_await(struct sandbox *sandbox, bool and_leases, struct waiter *waiter);

/* False, once, if one has failed since the last call. */
bool changes_went_well(struct sandbox *sandbox, struct fault *fault);
