/*
 * STATE_DIR/journal/ID: a workspace's write_behind changes, from the first until a moment after the
 * last has ended. Its mount holds a lock on it. It survives the daemon's death, not the machine's.
 */
#pragma once

#include "node.h"

/* Both accept NULL. Without room, changes wait for the guest until the journal has been emptied. */
bool journal_has_room(const struct journal *journal);
bool journal_has_failed(const struct journal *journal);

/* Makes the workspace's journal if there is none, and sets the operation's journal and number. */
void journal_add_change(struct ws_node *node, struct file_op *op);
/* Adds to a change. `step` is NULL if only its attributes have changed. */
void journal_add_step(struct journal *journal, uint64_t number, const struct file_step *step,
                      const void *bytes, const struct file_attributes *attributes);

/* A change that `is_left` goes to the next mount, and so the file is not removed. */
void journal_end_change(struct journal *journal, uint64_t number, bool is_left);

/* Wakes it, with no fault, once all that was added is in the file, or it has failed. */
void journal_await(struct journal *journal, struct waiter *waiter);
