#include "screen.h"

#include <math.h>

void top_view_init(struct top_view *view, struct top_fleet *fleet) {
    *view = (struct top_view){
        .fleet = fleet,
        .rows = g_ptr_array_new_with_free_func(top_row_unref),
    };
}

void top_view_finish(struct top_view *view) {
    g_clear_pointer(&view->selected, top_row_unref);
    g_ptr_array_unref(view->rows);
}

/* The worst first. */
static double rank_of_health(const char *health) {
    static const char *const order[] = {"failed",  "unresponsive", "warning",
                                        "unknown", "ok",           "asleep"};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (g_str_equal(health, order[i]))
            return (double)i;
    }
    return NAN;
}

static double key_of(const struct top_row *row, enum top_column column) {
    switch (column) {
    case TOP_COLUMN_NAME:
        return 0;
    case TOP_COLUMN_STATE:
        return !top_row_is_running(row);
    case TOP_COLUMN_HEALTH:
        return rank_of_health(row->health);
    case TOP_COLUMN_LEFT:
        return row->left_sec;
    case TOP_COLUMN_COST:
        return row->usage.cost_cents;
    default:
        return row->percent[column - TOP_COLUMN_CPU];
    }
}

/* What is not known comes last, in either direction. */
static int compare(const void *one_slot, const void *other_slot, void *data) {
    const struct top_row *one = *(struct top_row *const *)one_slot;
    const struct top_row *other = *(struct top_row *const *)other_slot;
    const struct top_view *view = data;
    double key = key_of(one, view->sort), other_key = key_of(other, view->sort);
    if (!isnan(key) != !isnan(other_key))
        return isnan(key) ? 1 : -1;
    int by_name = strverscmp(one->name, other->name);
    int order = (key > other_key) - (key < other_key);
    if (view->sort == TOP_COLUMN_NAME)
        order = by_name;
    else if (view->sort == TOP_COLUMN_STATE && order == 0)
        order = strcmp(one->state, other->state);
    return order == 0 ? by_name : view->descends ? -order : order;
}

static void select_index(struct top_view *view, int index) {
    int count = (int)view->rows->len;
    view->index = MAX(0, MIN(index, count - 1));
    g_clear_pointer(&view->selected, top_row_unref);
    if (count > 0)
        view->selected = g_rc_box_acquire(view->rows->pdata[view->index]);
    view->first = CLAMP(view->first, view->index - MAX(view->height, 1) + 1, view->index);
    view->first = MAX(0, MIN(view->first, count - view->height));
    for (int i = 0; i < count; i++) {
        struct top_row *row = view->rows->pdata[i];
        row->is_visible = i >= view->first && i < view->first + view->height;
    }
}

void top_view_arrange(struct top_view *view) {
    g_autofree char *filter = g_utf8_casefold(view->filter, -1);
    g_ptr_array_set_size(view->rows, 0);
    for (guint i = 0; i < view->fleet->rows->len; i++) {
        struct top_row *row = view->fleet->rows->pdata[i];
        g_autofree char *name = *filter ? g_utf8_casefold(row->name, -1) : NULL;
        row->is_visible = false;
        if (!name || strstr(name, filter))
            g_ptr_array_add(view->rows, g_rc_box_acquire(row));
    }
    g_ptr_array_sort_with_data(view->rows, compare, view);
    guint index;
    if (!g_ptr_array_find(view->rows, view->selected, &index)) {
        index = (guint)view->index;
        /* An open question must not pass to the row that is selected instead. */
        if (view->mode == TOP_ASKING_PAUSE || view->mode == TOP_ASKING_ATTACH)
            view->mode = TOP_BROWSING;
    }
    select_index(view, (int)index);
}

void top_view_move(struct top_view *view, int rows) {
    if (ABS(rows) > 1)
        view->first += rows;
    select_index(view, view->index + rows);
}

void top_view_sort(struct top_view *view, enum top_column column) {
    bool is_amount = column >= TOP_COLUMN_CPU && column != TOP_COLUMN_LEFT;
    view->descends = column == view->sort ? !view->descends : is_amount;
    view->sort = column;
    top_view_arrange(view);
}
