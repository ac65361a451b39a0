/* Finds Ctrl-] in what a terminal sends, in whichever encoding a program has asked it for. */
#pragma once

#include "miosafs/core/vt/csi.h"

#include <glib.h>

/* Zero it. */
struct leave_finder {
    bool is_pasting;
    char unfinished[CSI_LENGTH_MAX]; /* the sequence that the input so far ends in */
    size_t unfinished_length;
};

/*
 * Whether the key ends in the next `input`, outside a bracketed paste. If so, `excess` gets the
 * count of bytes from its start to the end of `input`, which may include earlier ones.
 */
bool leave_key_find(struct leave_finder *finder, const char *input, size_t size, size_t *excess);
