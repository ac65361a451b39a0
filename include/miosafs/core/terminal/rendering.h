/* A terminal as plain text: `screen` and `reply`. They cost nothing until they are read. */
#pragma once

#include "miosafs/core/terminal/terminal.h"

/* With `wait`, a terminal that is starting is waited for. */
void terminal_read_screen(struct terminal *terminal, bool wait, struct bytes_waiter *waiter);

/* Without `wait` it gives what is there now, and does not count as having shown it. */
void terminal_read_reply(struct terminal *terminal, bool wait, struct bytes_waiter *waiter);

void dialogue_init(struct dialogue *dialogue);
void dialogue_finish(struct dialogue *dialogue);
void dialogue_note_input(struct dialogue *dialogue, const char *bytes, size_t size);
