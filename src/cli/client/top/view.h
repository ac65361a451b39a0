/* Which rows are shown, in what order, and which is selected. */
#pragma once

#include "fleet.h"

#define TOP_FILTER_MAX 64 /* bytes */

/* The gauges' columns are in the order of enum top_gauge. */
enum top_column {
    TOP_COLUMN_NAME,
    TOP_COLUMN_STATE,
    TOP_COLUMN_HEALTH,
    TOP_COLUMN_CPU,
    TOP_COLUMN_MEMORY,
    TOP_COLUMN_DISK,
    TOP_COLUMN_LEFT,
    TOP_COLUMN_COST,
    TOP_COLUMNS
};

enum top_mode {
    TOP_BROWSING,
    TOP_FILTERING,
    TOP_HELPING,
    TOP_ASKING_PAUSE,
    TOP_ASKING_ATTACH
};

struct top_view {
    struct top_fleet *fleet;
    enum top_mode mode;
    enum top_column sort;
    bool descends;
    char filter[TOP_FILTER_MAX + 1];

    GPtrArray *rows;          /* those that pass the filter, sorted */
    struct top_row *selected; /* NULL only if there are no rows */
    int index, first, height; /* of the selected and the first visible row; how many fit */
    int first_help_line;
};

void top_view_init(struct top_view *view, struct top_fleet *fleet);
void top_view_finish(struct top_view *view);

/* Follows a change of the fleet, the order, the filter or the height. It sets `is_visible`. */
void top_view_arrange(struct top_view *view);

void top_view_move(struct top_view *view, int rows);

/* By this column in its natural direction, or reversed if it is the present one. */
void top_view_sort(struct top_view *view, enum top_column column);
