#include "screen.h"

#include <math.h>

enum {
    NAME_MIN = 12,
    NAME_USUAL = 24,
    WORD_MIN = 7,
    BAR_MIN = 3,
    BAR_USUAL = 6,
    BAR_MAX = 10,
    HISTORY_MIN = 6,
    HISTORY_MAX = 20,
    STALE_MS = 5000,
    LITTLE_TIME_SEC = 60,
};

static const char *const headings[] = {"NAME", "STATE", "HEALTH", "CPU",
                                       "MEM",  "DISK",  "LEFT",   "COST"};

static bool is_gauge(enum top_column column) {
    return column >= TOP_COLUMN_CPU && column <= TOP_COLUMN_DISK;
}

/* With a space or a mark before each. */
static int width_of(const struct top_layout *layout) {
    int graphs = layout->bar + (layout->bar > 0) + layout->history + (layout->history > 0);
    int total = layout->is_live ? 0 : -1;
    for (enum top_column column = 0; column < TOP_COLUMNS; column++) {
        if (layout->widths[column] > 0)
            total += 1 + layout->widths[column] + (is_gauge(column) ? graphs : 0);
    }
    return total;
}

/* Gives `part` the largest size from `min` to `max` that fits, if any does. */
static void grow(struct top_layout *layout, int *part, int min, int max, int width) {
    int before = *part;
    for (*part = max; *part >= MAX(min, before); --*part) {
        if (width_of(layout) <= width)
            return;
    }
    *part = before;
}

struct top_layout top_lay_out(const struct top_fleet *fleet, int width, bool is_live) {
    static const enum top_column drop_sequence[] = {
        TOP_COLUMN_DISK,   TOP_COLUMN_HEALTH, TOP_COLUMN_LEFT, TOP_COLUMN_COST,
        TOP_COLUMN_MEMORY, TOP_COLUMN_CPU,    TOP_COLUMN_STATE};
    struct top_layout layout = {
        .widths = {0, WORD_MIN + 1, WORD_MIN, 4, 4, 4, 6, fleet->has_costs ? 7 : 0},
        .is_live = is_live,
    };
    int *widths = layout.widths, name = WORD_MIN;
    for (guint i = 0; i < fleet->rows->len; i++) {
        const struct top_row *row = fleet->rows->pdata[i];
        int name_width = top_text_width(row->name), state_width = top_text_width(row->state);
        int health_width = top_text_width(row->health);
        name = MAX(name, name_width);
        widths[TOP_COLUMN_STATE] = MAX(widths[TOP_COLUMN_STATE], state_width);
        widths[TOP_COLUMN_HEALTH] = MAX(widths[TOP_COLUMN_HEALTH], health_width);
    }
    widths[TOP_COLUMN_NAME] = MIN(name, NAME_MIN);
    for (size_t i = 0; i < G_N_ELEMENTS(drop_sequence) && width_of(&layout) > width; i++)
        widths[drop_sequence[i]] = 0;
    grow(&layout, &layout.bar, BAR_MIN, BAR_USUAL - 1, width);
    grow(&layout, &widths[TOP_COLUMN_NAME], 0, MIN(name, NAME_USUAL), width);
    grow(&layout, &layout.bar, BAR_MIN, BAR_USUAL, width);
    grow(&layout, &layout.history, HISTORY_MIN, is_live ? HISTORY_MIN : 0, width);
    grow(&layout, &widths[TOP_COLUMN_NAME], 0, name, width);
    grow(&layout, &layout.bar, BAR_MIN, BAR_MAX, width);
    grow(&layout, &layout.history, HISTORY_MIN, is_live ? HISTORY_MAX : 0, width);
    return layout;
}

static enum top_style style_of_health(const char *health) {
    if (g_str_equal(health, "failed") || g_str_equal(health, "unresponsive"))
        return TOP_BAD;
    return g_str_equal(health, "ok")        ? TOP_GOOD
           : g_str_equal(health, "warning") ? TOP_WARNING
                                            : TOP_FAINT;
}

static void put_total(struct top_canvas *canvas, enum top_style style, const char *figure,
                      const char *label) {
    top_put(canvas, TOP_PLAIN, canvas->column > 0 ? "  " : "");
    top_put(canvas, style, figure);
    top_put(canvas, TOP_PLAIN, label);
}

static void put_count(struct top_canvas *canvas, enum top_style style, guint count,
                      const char *label) {
    g_autofree char *figure = g_strdup_printf("%u", count);
    put_total(canvas, style, figure, label);
}

void top_put_counts(struct top_canvas *canvas, const struct top_fleet *fleet) {
    gint64 age = top_now() - fleet->listed_at;
    if (g_str_equal(fleet->link, "down") || g_str_equal(fleet->link, "key_refused"))
        put_total(canvas, TOP_BAD, *fleet->link == 'd' ? "LINK DOWN" : "KEY REFUSED", "");
    if (!fleet->listed_at) {
        put_total(canvas, TOP_FAINT, "Waiting for the list of sandboxes", "");
        return;
    }
    if (age > STALE_MS) {
        g_autofree char *warning =
            g_strconcat("NO UPDATE FOR ", top_duration((double)age / 1000).text, NULL);
        put_total(canvas, TOP_BAD, warning, "");
    }
    guint running = 0, unhealthy = 0;
    for (guint i = 0; i < fleet->rows->len; i++) {
        const struct top_row *row = fleet->rows->pdata[i];
        enum top_style health = style_of_health(row->health);
        running += top_row_is_running(row);
        unhealthy += health == TOP_BAD || health == TOP_WARNING;
    }
    put_count(canvas, TOP_STRONG, fleet->rows->len,
              fleet->rows->len == 1 ? " sandbox" : " sandboxes");
    put_count(canvas, TOP_GOOD, running, " running");
    if (unhealthy > 0)
        put_count(canvas, TOP_BAD, unhealthy, " unhealthy");
}

void top_put_costs(struct top_canvas *canvas, const struct top_fleet *fleet) {
    put_total(canvas, TOP_STRONG, top_rate(fleet->usage.rate_cents_per_hour).text, " now");
    put_total(canvas, TOP_STRONG, top_money(fleet->usage.cost_cents).text, " this month");
    put_total(canvas, TOP_STRONG, top_money(fleet->usage.credit_cents).text, " credit");
}

void top_put_headings(struct top_canvas *canvas, const struct top_layout *layout,
                      const struct top_view *view) {
    static const char *const arrows[2][2] = {{"^", "v"}, {"▲", "▼"}};
    for (enum top_column column = 0; column < TOP_COLUMNS; column++) {
        int width = layout->widths[column];
        if (width == 0)
            continue;
        bool is_sorted = layout->is_live && column == view->sort;
        g_autofree char *heading = g_strconcat(
            is_sorted ? arrows[canvas->has_blocks][view->descends] : " ", headings[column], NULL);
        int gap = layout->is_live || column != TOP_COLUMN_NAME;
        top_put_cell(canvas, TOP_HEADING, (column < TOP_COLUMN_CPU ? -1 : 1) * (width + gap),
                     heading + !gap);
        if (is_gauge(column))
            top_put_repeated(
                canvas, TOP_HEADING,
                layout->bar + (layout->bar > 0) + layout->history + (layout->history > 0), " ");
    }
}

static void put_gauge(struct top_canvas *canvas, const struct top_layout *layout,
                      const struct top_row *row, enum top_column column) {
    size_t gauge = column - TOP_COLUMN_CPU;
    double percent = row->percent[gauge];
    top_put_cell(canvas, isnan(percent) ? TOP_FAINT : TOP_PLAIN, layout->widths[column],
                 top_percent(percent).text);
    if (layout->bar > 0) {
        top_put(canvas, TOP_PLAIN, " ");
        top_put_bar(canvas, layout->bar, percent);
    }
    if (layout->history > 0) {
        top_put(canvas, TOP_PLAIN, " ");
        top_put_history(canvas, layout->history, row->history[gauge]);
    }
}

static void put_column(struct top_canvas *canvas, const struct top_layout *layout,
                       const struct top_row *row, enum top_column column) {
    int width = layout->widths[column];
    enum top_style style = top_row_is_running(row) ? TOP_PLAIN : TOP_FAINT;
    switch (column) {
    case TOP_COLUMN_NAME:
        top_put_cell(canvas, style == TOP_PLAIN ? TOP_STRONG : TOP_PLAIN, -width, row->name);
        break;
    case TOP_COLUMN_STATE:
        top_put_cell(canvas, row->pending ? TOP_WARNING : style, -width, top_row_state(row));
        break;
    case TOP_COLUMN_HEALTH:
        top_put_cell(canvas, style_of_health(row->health), -width, row->health);
        break;
    case TOP_COLUMN_LEFT:
        if (style == TOP_PLAIN && row->left_sec < (double)LITTLE_TIME_SEC)
            style = TOP_WARNING;
        top_put_cell(canvas, style, width, top_duration(row->left_sec).text);
        break;
    case TOP_COLUMN_COST:
        top_put_cell(canvas, style, width, top_money(row->usage.cost_cents).text);
        break;
    default:
        put_gauge(canvas, layout, row, column);
    }
}

void top_put_row(struct top_canvas *canvas, const struct top_layout *layout,
                 const struct top_row *row, bool is_selected) {
    for (enum top_column column = 0; column < TOP_COLUMNS; column++) {
        if (layout->widths[column] == 0)
            continue;
        if (column != TOP_COLUMN_NAME || layout->is_live)
            top_put(canvas, TOP_PLAIN, column == TOP_COLUMN_NAME && is_selected ? ">" : " ");
        put_column(canvas, layout, row, column);
    }
    if (is_selected)
        top_highlight_line(canvas, TOP_SELECTED);
}
