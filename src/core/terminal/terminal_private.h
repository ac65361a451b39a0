/* Between terminal.c (a live one), terminals.c (the directory), rendering.c and old_modes.c. */
#pragma once

#include "miosafs/core/terminal/terminal.h"

struct terminal *terminal_create(struct sandbox *sandbox, const char *name);

/* Sends input that is not the user's. */
void terminal_answer(struct terminal *terminal, const GString *answers);

void dialogue_note_input(struct dialogue *dialogue, const char *bytes, size_t size);

/* Has the questions that are due answered, which takes a rendering of the screen. */
void terminal_answer_questions(struct terminal *terminal);

/* The scrollback's `dropping`. */
void terminal_follow_dropped(struct scrollback *scrollback, const char *bytes, size_t size);
void terminal_follow_skipped(struct terminal *terminal, uint64_t size);

/* Those in force where the scrollback begins. */
struct modes terminal_old_modes(const struct terminal *terminal);

/* Gives it a directory. */
bool terminals_insert(struct terminal *terminal, struct fault *fault);

/* Removes the directory. With `offer_again`, the number can be opened anew. */
void terminals_remove(struct terminal *terminal, bool offer_again);
void terminals_forget(struct terminal *terminal);
