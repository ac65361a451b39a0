/*
 * A terminal's raw output as plain UTF-8 text. The output may be any bytes, and may begin or end
 * in the middle of a sequence.
 *
 * The two render functions share no state and may take seconds: call them off the loop. After 5 s
 * they give up, returning NULL with ETIMEDOUT.
 */
#pragma once

#include "miosafs/core/size.h"

/* The size from this offset on. Offsets ascend, and the first is 0. */
struct size_change {
    size_t offset;
    struct terminal_size size;
};

/* What the terminal shows after `output`: one line per row, without trailing blanks. */
GBytes *screen_render(GBytes *output, const struct size_change *sizes, size_t size_count,
                      struct fault *fault);

/*
 * Every line of `output`, also those scrolled or cleared away, with overwrites applied and wrapped
 * lines joined. An unfinished last line, such as a prompt, gets no newline. Of a full-screen
 * program, only the screen that is still showing is included. Fails with EFBIG if cursor movements
 * pad the text to more than 16 MiB plus 8 times the output.
 */
GBytes *transcript_render(GBytes *output, int cols, struct fault *fault);

/* Whether the output leaves the arrow keys in application mode. Cheap enough for the loop. */
bool screen_uses_application_cursor(const void *output, size_t size);
