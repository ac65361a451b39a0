/* `write_behind`: a change whose outcome can be foreseen counts as made once it is in the journal.
 */
#pragma once

#include "file.h"

/* If the request can go behind, this guards it and puts it in the journal. */
bool behind_take_change(struct ws_request *request);
void behind_end_change(struct ws_request *request, const struct fault *fault);

/* The same for a batch, before its first step. */
void behind_take_write(struct ws_write *write);
void behind_relax_guard(const struct ws_write *write);
void behind_note_failure(struct ws_node *node);
void behind_forget_failure(const struct ws_node *node); /* it has been made or written anew */

/* One that neither the guest nor unsaved/ has kept stays in the journal. */
void behind_end_write(const struct ws_write *write, bool is_kept);

bool behind_may_open(struct ws_node *node); /* for writing */

/* False for a while after a write to it has failed, so that a save replaces nothing. */
bool behind_may_rename(const struct ws_node *node, struct fault *fault);

/* Goes on once the journal has all that it was given; or, if it has failed, the guest. */
void behind_await_journal(struct ws_call *call, call_step *next);

/* A change has waited for the guest. */
void behind_note_wait(struct workspace *workspace);
