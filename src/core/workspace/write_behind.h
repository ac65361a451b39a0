/* `write_behind`: a change with a predictable outcome counts as made once it is in the journal. */
#pragma once

#include "file.h"

/* If the caller need not wait for the guest, this guards the request and journals it. */
bool write_behind_take_change(struct ws_request *request);
void write_behind_end_change(struct ws_request *request, const struct fault *fault);

/* The same for a batch, before its first step. */
void write_behind_take_write(struct ws_write *write);
void write_behind_relax_guard(const struct ws_write *write);
void write_behind_note_failure(struct ws_node *node);
void write_behind_forget_failure(const struct ws_node *node); /* it has been made or written anew */

/* One that neither the guest nor unsaved/ has kept stays in the journal. */
void write_behind_end_write(const struct ws_write *write, bool is_kept);

bool write_behind_may_open(struct ws_node *node); /* for writing */

/* False for a while after a write to it has failed, so that a save replaces nothing. */
bool write_behind_may_rename(const struct ws_node *node, struct fault *fault);

/* Continues once the journal is written. If that has failed, it waits for the guest instead. */
void write_behind_await_journal(struct ws_call *call, call_step *next);

/* Counts a change that waited for the guest. After many, a note suggests `write_behind`. */
void write_behind_note_wait(struct workspace *workspace);

/* journal.c. Both accept NULL. Without room, changes wait for the guest until it is emptied. */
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
