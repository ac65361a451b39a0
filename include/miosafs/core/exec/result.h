/* A command's `result`: how it stands and the end of its output, in one read that always ends. */
#pragma once

#include "miosafs/core/exec/command.h"

#define RESULT_OUTPUT_MAX (16 * 1024)
/* Each byte that is not UTF-8 takes three. */
#define RESULT_SIZE_MAX (4 * RESULT_OUTPUT_MAX)

/* Whether a read now would wait. */
bool result_is_pending(const struct command *command);

/* If it `waits`, a run under way gets until the command's deadline to end. */
void result_read(struct command *command, bool waits, struct bytes_waiter *waiter);

GBytes *result_text(const struct run *run);
