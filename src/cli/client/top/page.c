#include "screen.h"

enum {
    INFO_MS = 5000,
    MESSAGE_LINES_MAX = 4,
    /* The smallest heights that have these parts. */
    HEIGHT_FOR_TOTALS = 6,
    HEIGHT_FOR_DETAILS = 14,
    DETAIL_LINES = 2,
};

struct top_hint {
    const char *keys, *meaning;
};

static const struct top_hint help[] = {
    {"Up Down k j", "select a sandbox"},
    {"PgUp PgDn", "scroll by a page"},
    {"Home End g G", "go to the first, or the last"},
    {"", ""},
    {"N S H", "sort by name, state, health; again to reverse"},
    {"C M D", "sort by CPU, memory, disk"},
    {"T $", "sort by time left, cost"},
    {"Left Right < >", "sort by the next column"},
    {"I", "reverse the order"},
    {"/", "filter by name; Enter keeps it, Esc clears it"},
    {"", ""},
    {"Enter a", "attach a fresh terminal; Ctrl-] comes back"},
    {"p", "pause, after asking"},
    {"r", "resume"},
    {"", ""},
    {"? h", "show this help"},
    {"q", "quit"},
    {"", ""},
    {"-", "is a figure that is not known"},
};

static void put_hints(struct top_canvas *canvas, const struct top_hint *hints) {
    for (; hints->keys; hints++) {
        if (canvas->column + top_text_width(hints->keys) + top_text_width(hints->meaning) >=
            canvas->width)
            break;
        top_put(canvas, TOP_STRONG, hints->keys);
        top_put(canvas, TOP_PLAIN, " ");
        top_put(canvas, TOP_ACCENT, hints->meaning);
        top_put_repeated(canvas, TOP_PLAIN, 2, " ");
    }
}

/* Only if it fits. */
static void put_at_right(struct top_canvas *canvas, enum top_style style, const char *text) {
    int room = canvas->width - canvas->column;
    if (top_text_width(text) + 2 <= room)
        top_put_cell(canvas, style, room, text);
}

static void draw_help(struct top_canvas *canvas, struct top_view *view, int height) {
    int count = G_N_ELEMENTS(help), room = MAX(height - 2, 1);
    view->first_help_line = MAX(0, MIN(view->first_help_line, count - room));
    top_put(canvas, TOP_HEADING, " Keys of miosafs top");
    top_highlight_line(canvas, TOP_HEADING);
    top_end_line(canvas);
    for (int i = view->first_help_line; i < view->first_help_line + room; i++) {
        if (i < count) {
            top_put(canvas, TOP_PLAIN, " ");
            top_put_cell(canvas, TOP_STRONG, -16, help[i].keys);
            top_put(canvas, TOP_PLAIN, help[i].meaning);
        }
        top_end_line(canvas);
    }
    put_hints(canvas, (struct top_hint[]){
                          {"Esc", "back"}, {count > room ? "Up Down" : NULL, "scroll"}, {0}});
}

static void put_detail(struct top_canvas *canvas, const char *label, const char *value) {
    g_autofree char *text = g_strconcat(" ", label, value, " ", NULL);
    if (!g_str_equal(value, "-") && canvas->column + top_text_width(text) <= canvas->width)
        top_put(canvas, TOP_PLAIN, text);
}

static void draw_details(struct top_canvas *canvas, const struct top_row *row) {
    static const char *const labels[] = {" CPU ", " MEM ", " DISK "};
    const char *rule = canvas->has_blocks ? "─" : "-";
    top_put(canvas, TOP_FAINT, rule);
    top_put(canvas, TOP_PLAIN, " ");
    top_put(canvas, TOP_STRONG, row->name);
    top_put(canvas, TOP_PLAIN, " ");
    put_detail(canvas, "", row->size);
    put_detail(canvas, "", top_rate(row->usage.rate_cents_per_hour).text);
    put_detail(canvas, "ran ", top_duration(row->usage.runtime_sec).text);
    put_detail(canvas, "in ", top_bytes(row->usage.network_in_bytes).text);
    put_detail(canvas, "out ", top_bytes(row->usage.network_out_bytes).text);
    put_detail(canvas, "", row->id);
    top_put_repeated(canvas, TOP_FAINT, canvas->width - canvas->column, rule);
    top_end_line(canvas);
    int width = MIN((canvas->width - top_text_width(" CPU  MEM  DISK ")) / TOP_GAUGES, TOP_HISTORY);
    for (size_t gauge = 0; gauge < TOP_GAUGES && width > 0; gauge++) {
        top_put(canvas, TOP_PLAIN, labels[gauge]);
        top_put_history(canvas, width, row->history[gauge]);
    }
    top_end_line(canvas);
}

/* The name is cut, so that the question stays whole. */
static void put_question(struct top_canvas *canvas, const char *before, const char *name,
                         const char *after) {
    int room = canvas->width - top_text_width(before) - top_text_width(after);
    top_put(canvas, TOP_WARNING, before);
    top_put_cell(canvas, TOP_STRONG, -MAX(1, MIN(top_text_width(name), room)), name);
    top_put(canvas, TOP_WARNING, after);
}

static void put_last_line(struct top_canvas *canvas, const struct top_view *view) {
    static const struct top_hint keys[] = {
        {"q", "quit"},       {"?", "help"},  {"/", "filter"}, {"<>", "sort"},
        {"Enter", "attach"}, {"p", "pause"}, {"r", "resume"}, {0},
    };
    if (view->mode == TOP_ASKING_PAUSE) {
        put_question(canvas, "Pause ", view->selected->name, "? [y/N]");
    } else if (view->mode == TOP_ASKING_ATTACH) {
        put_question(canvas, "Resume ", view->selected->name, " and attach? [y/N]");
    } else if (view->mode == TOP_FILTERING) {
        top_put(canvas, TOP_ACCENT, "Filter: ");
        top_put(canvas, TOP_STRONG, view->filter);
        top_put(canvas, TOP_SELECTED, " ");
        top_put_repeated(canvas, TOP_PLAIN, 2, " ");
        put_hints(canvas, (struct top_hint[]){{"Enter", "keep"}, {"Esc", "clear"}, {0}});
    } else {
        put_hints(canvas, keys);
    }
    if (view->selected) {
        g_autofree char *place = g_strdup_printf("%d/%u", view->index + 1, view->rows->len);
        put_at_right(canvas, TOP_FAINT, place);
    }
}

static void draw_totals(struct top_canvas *canvas, const struct top_view *view) {
    top_put_counts(canvas, view->fleet);
    if (*view->filter) {
        top_put(canvas, TOP_PLAIN, "  filter: ");
        top_put(canvas, TOP_WARNING, view->filter);
    }
    put_at_right(canvas, TOP_FAINT, view->fleet->mount);
    top_end_line(canvas);
    if (view->fleet->has_costs) {
        top_put_costs(canvas, view->fleet);
        top_end_line(canvas);
    }
}

static void draw_rows(struct top_canvas *canvas, const struct top_view *view) {
    struct top_layout layout = top_lay_out(view->fleet, canvas->width, true);
    top_put_headings(canvas, &layout, view);
    top_highlight_line(canvas, TOP_HEADING);
    top_end_line(canvas);
    for (int i = view->first; i < view->first + view->height; i++) {
        if (i < (int)view->rows->len)
            top_put_row(canvas, &layout, view->rows->pdata[i], i == view->index);
        else if (i == 0 && view->fleet->listed_at)
            top_put(canvas, TOP_FAINT, *view->filter ? " No name matches" : " No sandboxes");
        top_end_line(canvas);
    }
}

void top_page_draw(struct top_canvas *canvas, struct top_view *view, int height) {
    struct top_fleet *fleet = view->fleet;
    if (view->mode == TOP_HELPING) {
        draw_help(canvas, view, height);
        return;
    }
    if (fleet->severity == TOP_INFO && top_now() - fleet->said_at > INFO_MS)
        *fleet->message = '\0';
    g_auto(GStrv) message =
        top_wrap(fleet->message, canvas->width, (guint)CLAMP(height / 4, 1, MESSAGE_LINES_MAX));
    bool has_details = height >= HEIGHT_FOR_DETAILS;
    /* Where there is room a line is kept for it, so that the rows stay in place. */
    int message_lines = *fleet->message || has_details ? (int)g_strv_length(message) : 0;
    if (height >= HEIGHT_FOR_TOTALS)
        draw_totals(canvas, view);
    int below = (has_details ? DETAIL_LINES : 0) + message_lines + 1;
    view->height = MAX(1, height - canvas->line - 1 - below);
    top_view_arrange(view);
    draw_rows(canvas, view);
    if (has_details && view->selected)
        draw_details(canvas, view->selected);
    /* In a tiny window these overwrite the rest. */
    canvas->line = height - 1 - message_lines;
    for (int i = 0; i < message_lines; i++) {
        top_put_cell(canvas, fleet->severity == TOP_ERROR ? TOP_BAD : TOP_GOOD, -canvas->width,
                     message[i]);
        top_end_line(canvas);
    }
    put_last_line(canvas, view);
    top_put_repeated(canvas, TOP_PLAIN, canvas->width - canvas->column, " ");
}
