/* A terminal as plain text: `screen` and `reply`. They cost nothing until they are read. */
#pragma once

#include "miosafs/core/terminal.h"

/* On success `text` is set before the wake, and belongs to the waiter. */
struct text_waiter {
    struct waiter waiter;
    GBytes *text;
};

/* With `wait`, a terminal that is starting is waited for. */
void view_screen(struct terminal *terminal, bool wait, struct text_waiter *waiter);

/* Without `wait` it gives what is there now, and does not count as having shown it. */
void view_reply(struct terminal *terminal, bool wait, struct text_waiter *waiter);

void dialogue_init(struct dialogue *dialogue);
void dialogue_finish(struct dialogue *dialogue);
void dialogue_note_input(struct dialogue *dialogue, const char *bytes, size_t size);
