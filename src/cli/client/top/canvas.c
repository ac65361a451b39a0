#include "canvas.h"

#include <wchar.h>

#define MARKS_MAX 2 /* on one character */

static void finish_span(void *span) {
    g_free(((struct top_span *)span)->text);
}

void top_canvas_init(struct top_canvas *canvas, int width) {
    /* The fonts of these lack most of the blocks, whatever the locale says. */
    const char *terminal = g_getenv("TERM") ? g_getenv("TERM") : "";
    bool is_simple = g_str_has_prefix(terminal, "vt") || g_str_equal(terminal, "linux");
    *canvas = (struct top_canvas){
        .spans = g_array_new(FALSE, FALSE, sizeof(struct top_span)),
        .width = width,
        .has_blocks = g_get_charset(NULL) && !is_simple,
    };
    g_array_set_clear_func(canvas->spans, finish_span);
}

void top_canvas_finish(struct top_canvas *canvas) {
    g_array_unref(canvas->spans);
}

/* Terminals disagree on the width of what these join or select, and some reverse the line. */
static bool is_invisible(gunichar character) {
    return g_unichar_type(character) == G_UNICODE_FORMAT ||
           (character >= 0xfe00 && character <= 0xfe0f);
}

/* Appends what fits in `room` columns, if there is an `out`. Returns the columns taken. */
static int append_fit(GString *out, const char *text, int room) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    bool is_utf8 = g_get_charset(NULL);
    int taken = 0, marks = MARKS_MAX;
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        int width = character < 128 || is_utf8 ? wcwidth((wchar_t)character) : -1;
        if (width < 0 || g_unichar_iscntrl(character) || is_invisible(character)) {
            character = '?';
            width = 1;
        }
        marks = width == 0 ? marks + 1 : 0;
        if (taken + width > room)
            break;
        taken += width;
        if (out && marks <= MARKS_MAX)
            g_string_append_unichar(out, character);
    }
    return taken;
}

int top_text_width(const char *text) {
    return append_fit(NULL, text, G_MAXINT / 2);
}

static void add_span(struct top_canvas *canvas, enum top_style style, const char *text, int room) {
    GString *fit = g_string_new(NULL);
    struct top_span span = {canvas->line, canvas->column, style, NULL};
    canvas->column += append_fit(fit, text, MIN(room, canvas->width - canvas->column));
    span.text = g_string_free(fit, FALSE);
    g_array_append_val(canvas->spans, span);
}

static void put_within(struct top_canvas *canvas, enum top_style style, const char *text,
                       int room) {
    bool is_cut = room > 0 && top_text_width(text) > room;
    add_span(canvas, style, text, room - is_cut);
    if (is_cut)
        add_span(canvas, style, canvas->has_blocks ? "…" : "~", 1);
}

void top_put(struct top_canvas *canvas, enum top_style style, const char *text) {
    put_within(canvas, style, text, canvas->width - canvas->column);
}

void top_put_repeated(struct top_canvas *canvas, enum top_style style, int count,
                      const char *text) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append(all, text);
    if (count > 0)
        add_span(canvas, style, all->str, canvas->width);
}

void top_put_cell(struct top_canvas *canvas, enum top_style style, int width, const char *text) {
    int end = MIN(canvas->column + ABS(width), canvas->width);
    top_put_repeated(canvas, style, width - top_text_width(text), " ");
    put_within(canvas, style, text, end - canvas->column);
    top_put_repeated(canvas, style, end - canvas->column, " ");
}

void top_highlight_line(struct top_canvas *canvas, enum top_style style) {
    top_put_repeated(canvas, style, canvas->width - canvas->column, " ");
    for (guint i = canvas->spans->len; i-- > 0;) {
        struct top_span *span = &g_array_index(canvas->spans, struct top_span, i);
        if (span->line != canvas->line)
            break;
        span->style = style;
    }
}

void top_end_line(struct top_canvas *canvas) {
    canvas->line++;
    canvas->column = 0;
}

GStrv top_wrap(const char *text, int width, guint most) {
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    GPtrArray *lines = g_ptr_array_new();
    GString *line = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        bool is_full = line->len > 0 && top_text_width(line->str) + top_text_width(*word) >= width;
        if (is_full && lines->len + 1 < most) {
            g_ptr_array_add(lines, g_strdup(line->str));
            g_string_truncate(line, 0);
        }
        g_string_append_printf(line, "%s%s", line->len > 0 ? " " : "", *word);
    }
    g_ptr_array_add(lines, g_string_free(line, FALSE));
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}
