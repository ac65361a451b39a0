/* The end of a command's output as plain text. Unlike a transcript, it keeps tabs and blanks. */
#pragma once

#include <glib.h>

/* How far before the cut a sequence that spans it may begin. */
#define TAIL_LOOK_BACK 4096

/*
 * Appends the last `max` bytes of `output`, or a few less so as to cut no character or sequence,
 * as UTF-8 with no control character but tabs and newlines. Returns how many bytes come before.
 */
size_t tail_append(GString *out, const char *output, size_t size, size_t max);
