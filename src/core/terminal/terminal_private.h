/* Between terminal.c (a live one), terminals.c (the directory) and rendering.c. */
#pragma once

#include "miosafs/core/terminal/terminal.h"

struct terminal *terminal_create(struct sandbox *sandbox, const char *name);

/* Sends input that is not the user's. */
void terminal_answer(struct terminal *terminal, const GString *answers);

/* Has the questions that are due answered, which takes a rendering of the screen. */
void terminal_answer_questions(struct terminal *terminal);

bool terminals_enlist(struct terminal *terminal, struct fault *fault);

/* Removes the directory. With `offer_again`, the number can be opened anew. */
void terminals_unlist(struct terminal *terminal, bool offer_again);
void terminals_forget(struct terminal *terminal);
