/* One reader's share of a stream of lines. A slow one loses whole lines, the oldest first. */
#pragma once

#include "miosafs/base/waitlist.h"

struct line_reader {
    guint limit;             /* of the lines that wait */
    GBytes *(*excuse)(void); /* optional: the line that stands for lost ones */

    GQueue lines;
    size_t taken; /* of the first, which is then never lost */
    bool has_missed, has_ended;
    struct fault ending;  /* its code is 0 for an end of file */
    struct waitlist news; /* a line, or the end */
};

/* Set the first two fields and zero the rest. */
void line_reader_finish(struct line_reader *reader);

void line_reader_add(struct line_reader *reader, GBytes *line);

/* After the lines that wait. `fault` may be NULL. */
void line_reader_end(struct line_reader *reader, const struct fault *fault);

/* Up to `size` bytes, which the caller unrefs; and taking that many. */
GBytes *line_reader_peek(struct line_reader *reader, size_t size);
void line_reader_advance(struct line_reader *reader, size_t size);
