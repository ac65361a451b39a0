/* Between the files of this folder. */
#pragma once

#include "miosafs/core/terminal/terminal.h"

static inline struct terminal *terminal_of(const void *session) {
    return CONTAINER_OF(session, struct terminal, session);
}

struct terminal *terminal_create(struct sandbox *sandbox, const char *name);

/* Sends input that is not the user's. */
void terminal_answer(struct terminal *terminal, const GString *answers);

/* dialogue.c: the user has typed; or has done something else that `screen` should wait for. */
void dialogue_note_input(struct terminal *terminal, const char *bytes, size_t size);
void dialogue_note_change(struct terminal *terminal);

/* foreground.c. The second gives WAITING_UNSEEN until the guest's verdict covers all input. */
void terminal_take_foreground(struct terminal *terminal, const struct guest_foreground *told);
enum wire_waiting terminal_waiting(const struct terminal *terminal);
void terminal_append_foreground(const struct terminal *terminal, bool is_for_result, GString *out);

/* rendering.c. The transcript is of output that is held. */
void terminal_render_screen(struct terminal *terminal, struct bytes_waiter *waiter);
void terminal_render_transcript(struct terminal *terminal, uint64_t from, uint64_t to,
                                struct bytes_waiter *waiter);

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
