/*
 * A terminal's raw output as plain UTF-8 text. The output may be any bytes, and may begin or end
 * in the middle of a sequence.
 *
 * The functions that render share no state and may take seconds: call them off the loop. After 5 s
 * they give up, returning NULL with ETIMEDOUT.
 */
#pragma once

#include "miosafs/core/vt/modes.h"
#include "miosafs/core/vt/questions.h"

/* The size from this offset on. Offsets ascend, and the first is 0. */
struct size_change {
    size_t offset;
    struct terminal_size size;
};

/* What one rendering leaves for the next, so that text can outlast the scrollback. Zero it. */
struct screen {
    struct emulator *emulator; /* NULL: the next one starts on a blank screen */
    uint64_t position;         /* in the whole output: where the next one must begin */
    struct modes modes;        /* of that blank screen */
};

/* Forgets what it shows. Output before `position` is lost. */
void screen_reset(struct screen *screen, uint64_t position);

/*
 * What the terminal shows after more `output`: one line per row, without trailing blanks. Appends
 * the answers to `questions`, which may be NULL, each as of the place where it was asked.
 */
GBytes *screen_answer(struct screen *screen, GBytes *output, const struct size_change *sizes,
                      size_t size_count, const GArray *questions, GString *answers,
                      struct fault *fault);

/* How much of the output before a transcript is of use to it. */
#define TRANSCRIPT_LEAD_MAX (16 * 1024)

/*
 * Every line of `output`, also those scrolled or cleared away, with overwrites applied and wrapped
 * lines joined. An unfinished last line, such as a prompt, gets no newline. Of a full-screen
 * program, only the screen that is still showing is included. Fails with EFBIG if cursor movements
 * pad the text to more than 16 MiB plus 8 times the output.
 *
 * The first `lead` bytes only supply the unfinished line that the rest continues, usually a
 * prompt, which shows only if it is drawn over.
 */
GBytes *transcript_render_after(GBytes *output, size_t lead, struct terminal_size size,
                                struct fault *fault);
