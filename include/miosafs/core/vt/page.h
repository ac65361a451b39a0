/* A part of a program's output: where to cut it, and what it says without its escape sequences. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* How far before a cut a sequence that spans it may begin. */
#define PAGE_LOOK_BACK 4096

/*
 * Where to begin so as to leave out at least `cut` bytes: at a line, unless that costs over half of
 * the rest, and else between two characters or sequences.
 */
size_t page_start(const char *output, size_t size, size_t cut);

/* How much to take of output that goes on: with `wants_line`, whole lines if there are any. */
size_t page_end(const char *output, size_t size, bool wants_line);

/*
 * As UTF-8 with no control character but tabs and newlines, and without what a return or a
 * backspace went back over. Unlike a transcript, it keeps tabs and blanks.
 */
GBytes *page_text(const char *output, size_t size);

/* Without sequences and returns, and with one space for each run of blanks. It is for searching. */
GString *page_words(const char *output, size_t size);
