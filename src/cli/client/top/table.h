/* The totals, the headings and the rows, which the screen and --once share. */
#pragma once

#include "canvas.h"
#include "view.h"

struct top_layout {
    int widths[TOP_COLUMNS]; /* 0 if the column is left out; for a gauge, that of its number */
    int bar, history;        /* the widths of these, after each gauge's number */
    bool is_live;            /* it has histories, and marks the order and the selection */
};

/* Gives up graphs, and then columns, as the width shrinks. */
struct top_layout top_lay_out(const struct top_fleet *fleet, int width, bool is_live);

/* Each fills a line, and does not end it. */
void top_put_counts(struct top_canvas *canvas, const struct top_fleet *fleet);
void top_put_costs(struct top_canvas *canvas, const struct top_fleet *fleet);
void top_put_headings(struct top_canvas *canvas, const struct top_layout *layout,
                      const struct top_view *view);
void top_put_row(struct top_canvas *canvas, const struct top_layout *layout,
                 const struct top_row *row, bool is_selected);
