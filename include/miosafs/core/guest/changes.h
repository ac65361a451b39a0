/* What has been done to a sandbox's files here, and that its guest may not have yet. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"

struct change_ticket;

/* For a ticket of no tree, which both wait for; and for waiting with no exception. */
#define NO_TREE TREE_COUNT

/* The mount does not end before it. Of the failures, the first is kept for changes_went_well. */
struct change_ticket *changes_begin(struct sandbox *sandbox, enum file_tree tree);
void changes_end(struct change_ticket *ticket, const struct fault *fault);

/* False, once, if one has failed since the last call. */
bool changes_went_well(struct sandbox *sandbox, struct fault *fault);

/* Whether any is under way, but for those of that tree; and waiting for them. */
bool changes_are_under_way(const struct sandbox *sandbox, enum file_tree but);
void changes_await_sent(struct sandbox *sandbox, enum file_tree but, struct waiter *waiter);

/* Sends those that are still buffered, and returns whether any is under way. */
bool changes_flush(struct sandbox *sandbox);

/* Before work in the guest: flushes, and waits for all changes and leases. No fault comes. */
void changes_await(struct sandbox *sandbox, struct waiter *waiter);

/*
 * A lease lets the kernel show files as they are now, whatever happens to them. None is granted for
 * a while after the guest was at work, or was about to be.
 */
bool changes_grant_lease(struct sandbox *sandbox, int64_t length_ms);
bool changes_are_leased(struct sandbox *sandbox);
void changes_bar_leases(struct sandbox *sandbox);
void changes_await_leases(struct sandbox *sandbox, struct waiter *waiter);

/* Whether it is in `write_behind`. */
bool changes_go_behind(struct sandbox *sandbox);
void changes_set_behind(struct sandbox *sandbox, bool goes_behind);

/* sync.c. A failure of the sync gets a line in `errors`, and no fault: a pause must go ahead. */
void changes_note_written(struct sandbox *sandbox, enum file_tree tree);
void changes_sync(struct sandbox *sandbox, struct waiter *waiter);
