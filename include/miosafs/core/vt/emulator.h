/*
 * libtsm, fed one character at a time and corrected where it would lose text or differ from tmux.
 * It serves one thread at a time.
 */
#pragma once

#include "miosafs/core/vt/size.h"

#include <libtsm.h>

struct emulator;

struct emulator_cursor {
    unsigned x, y; /* x equals the width once the last column is written */
};

struct emulator_step {
    size_t consumed;        /* 0 while a character repeats: give the same text again */
    unsigned wrapped_after; /* if the character wrapped: the columns used in the row that it left */
};

/* Sizes are clamped to the limits in size.h. Like GLib, these abort when memory runs out. */
struct emulator *emulator_create(struct terminal_size size);
void emulator_resize(struct emulator *emulator, struct terminal_size size);
void emulator_destroy(struct emulator *emulator);

struct tsm_screen *emulator_screen(const struct emulator *emulator);
struct emulator_cursor emulator_cursor(const struct emulator *emulator);

/*
 * Makes it a tall page, on which the real screen begins at `row`: rows are numbered from there, and
 * no sequence scrolls text away. A negative `row` makes it a screen again.
 */
void emulator_set_page_top(struct emulator *emulator, int row);

/* Takes a character or a short sequence from `text`. Costs at most one pass over the screen. */
struct emulator_step emulator_feed(struct emulator *emulator, const char *text, size_t size);

/* How many of the last bytes begin something that emulator_feed must get in one piece. */
size_t emulator_unfinished_length(const char *text, size_t size);

/* Fails with ETIMEDOUT 5 s after the creation or the latest renewal. */
bool emulator_check_deadline(const struct emulator *emulator, struct fault *fault);
void emulator_renew_deadline(struct emulator *emulator);

/* Copies the screen for emulator_append_row. Returns the number of rows down to the last text. */
unsigned emulator_capture(struct emulator *emulator);
bool emulator_row_is_blank(const struct emulator *emulator, unsigned row);

/* Appends a captured row, with trailing blanks only as far as column `pad_to`. */
void emulator_append_row(const struct emulator *emulator, unsigned row, unsigned pad_to,
                         GString *out);

/* Whether the `size` bytes at `text` begin with `prefix`. */
bool output_starts_with(const char *text, size_t size, const char *prefix);

/*
 * For a sequence that spans two frames: fills `seam` with the `kept` bytes of `tail` and up to as
 * many of `output`, and returns its length. `tail` then holds the last bytes again.
 */
size_t output_join(char *tail, size_t kept, const char *output, size_t size, char *seam);

/*
 * The length of the leading lines that hold only printable ASCII and end in CRLF, less the last
 * `spared` of them. Such lines need no emulator, whose every scroll costs a full row of cells.
 */
size_t output_plain_length(const char *text, size_t size, unsigned spared);
