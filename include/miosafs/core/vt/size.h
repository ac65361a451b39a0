/* A terminal's size, and the text that is written to `resize`. */
#pragma once

#include "miosafs/base/fault.h"

#include <stddef.h>

enum {
    TERMINAL_SIZE_MIN = 2,
    TERMINAL_SIZE_MAX = 1000
};

struct terminal_size {
    int cols, rows;
};

/*
 * Reads `132 43`, `132x43`, or `cols 132 rows 43` in either order and with or without `=`. Case,
 * blanks, # comments, CRLF and a BOM do not matter. At most 4096 bytes. A failure is EINVAL and
 * leaves `size` alone. `looks_swapped` tells of an unlabelled pair that is taller than wide.
 */
bool size_parse(const char *text, size_t length, struct terminal_size *size, bool *looks_swapped,
                struct fault *fault);

/* Whether it has nothing but blanks and comments. */
bool size_is_blank(const char *text, size_t length);
