/*
 * A libtsm cell holds one code point: combining marks are dropped, newer characters have the wrong
 * width, and Latin-1 letters are garbled once a program has enabled line drawing. Such text goes
 * into the cell as an unassigned code point of the right width, a stand-in, and is put back when
 * the cell is read.
 */
#pragma once

#include <glib.h>

struct glyphs {
    GPtrArray *texts;    /* by the stand-in's number */
    GHashTable *numbers; /* by text */
};

void glyphs_init(struct glyphs *glyphs);
void glyphs_finish(struct glyphs *glyphs);

/* The code to give libtsm for a character that takes room. */
gunichar glyphs_code_of(struct glyphs *glyphs, gunichar character);

/* The code for `code` with `mark`. Past 32 bytes a cell or 16384 combinations, it is `code`. */
gunichar glyphs_combine(struct glyphs *glyphs, gunichar code, gunichar mark);

/* Appends the text that a cell's code stands for. */
void glyphs_append(const struct glyphs *glyphs, gunichar code, GString *out);
