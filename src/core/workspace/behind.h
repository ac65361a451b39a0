/* `write_behind`: a change counts as made once it is queued for the guest. */
#pragma once

#include "request.h"

/* Has the guest refuse it if it builds on a change that may yet fail. `place` is a rename's. */
void behind_guard(struct ws_node *node, const struct ws_node *place, struct file_op *op);

/* False if the caller must wait: the outcome cannot be foreseen, or too much waits already. */
bool behind_take(struct ws_node *node, const struct ws_node *place, const struct file_op *op);
