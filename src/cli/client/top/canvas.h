/* Lines of styled text. All that top shows passes through here, and is made harmless. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum top_style {
    TOP_PLAIN,
    TOP_FAINT,
    TOP_STRONG,
    TOP_GOOD,
    TOP_WARNING,
    TOP_BAD,
    TOP_ACCENT,
    TOP_HEADING,
    TOP_SELECTED,
    TOP_STYLES
};

/* Printable characters only: in UTF-8 if that is the locale's encoding, and else in ASCII. */
struct top_span {
    int line, column;
    enum top_style style;
    char *text;
};

struct top_canvas {
    GArray *spans; /* of struct top_span, in reading order */
    int width, line, column;
    bool has_blocks; /* the terminal can draw more than ASCII */
};

void top_canvas_init(struct top_canvas *canvas, int width);
void top_canvas_finish(struct top_canvas *canvas);

/* How many columns the text will take. */
int top_text_width(const char *text);

/* Text that passes the right edge is cut. */
void top_put(struct top_canvas *canvas, enum top_style style, const char *text);

/* Cut or padded to `width` columns; as in printf, a negative one aligns to the left. */
void top_put_cell(struct top_canvas *canvas, enum top_style style, int width, const char *text);
void top_put_repeated(struct top_canvas *canvas, enum top_style style, int count, const char *text);

/* Fills the line, and gives all of it one style. */
void top_highlight_line(struct top_canvas *canvas, enum top_style style);
void top_end_line(struct top_canvas *canvas);

/* The text, broken at spaces into at most `most` lines; the last may be too long. */
GStrv top_wrap(const char *text, int width, guint most);

/* figures.c: figures as short texts and as graphs. NAN shows as "-". */
struct top_figure {
    char text[32];
};
struct top_figure top_percent(double percent);
struct top_figure top_duration(double seconds);
struct top_figure top_money(double cents);
struct top_figure top_rate(double cents_per_hour);
struct top_figure top_bytes(double bytes);

void top_put_bar(struct top_canvas *canvas, int width, double percent);

/* The last `width` seconds of a row's history; at most TOP_HISTORY. */
void top_put_history(struct top_canvas *canvas, int width, const guint8 *history);
