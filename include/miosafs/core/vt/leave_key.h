/* Finds a key such as Ctrl-] in what a terminal sends, however a program has had it encoded. */
#pragma once

#include "miosafs/core/vt/csi.h"

#include <glib.h>

/* Set `byte`, and zero the rest. */
struct leave_finder {
    char byte; /* the key's control character */
    bool is_pasting;
    char unfinished[CSI_LENGTH_MAX]; /* the sequence that the input so far ends in */
    size_t unfinished_length;
};

/*
 * Whether the key ends in the next `input`, outside a bracketed paste. If so, `excess` gets the
 * count of bytes from its start to the end of `input`, which may include earlier ones.
 */
bool leave_key_find(struct leave_finder *finder, const char *input, size_t size, size_t *excess);
