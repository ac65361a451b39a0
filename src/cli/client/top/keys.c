#include "screen.h"

#include <curses.h>

#define CONTROL(letter) ((letter) & 0x1f)

static const char sort_keys[] = "NSHCMDT$"; /* in the order of the columns */

/* How many rows the key moves, if any. */
static int stride_of(int key, int page) {
    switch (key) {
    case TOP_KEY(KEY_UP):
    case 'k':
        return -1;
    case TOP_KEY(KEY_DOWN):
    case 'j':
        return 1;
    case TOP_KEY(KEY_PPAGE):
        return -page;
    case TOP_KEY(KEY_NPAGE):
        return page;
    case TOP_KEY(KEY_HOME):
    case 'g':
        return -TOP_ROWS_MAX;
    case TOP_KEY(KEY_END):
    case 'G':
        return TOP_ROWS_MAX;
    default:
        return 0;
    }
}

static void edit_filter(struct top_view *view, int key) {
    size_t length = strlen(view->filter);
    if (key == TOP_KEY(KEY_ENTER) || key == TOP_KEY_ESCAPE)
        view->mode = TOP_BROWSING;
    if (key == TOP_KEY_ESCAPE || key == CONTROL('u')) {
        *view->filter = '\0';
    } else if (key == TOP_KEY(KEY_BACKSPACE) && length > 0) {
        *g_utf8_prev_char(view->filter + length) = '\0';
    } else if (key >= TOP_KEY_OTHER) {
        top_view_move(view, stride_of(key, view->height));
    } else if (g_unichar_isprint((gunichar)key)) {
        char character[8] = "";
        if (length + (size_t)g_unichar_to_utf8((gunichar)key, character) <= TOP_FILTER_MAX)
            g_strlcat(view->filter, character, sizeof view->filter);
    }
    top_view_arrange(view);
}

static enum top_action answer(struct top_view *view, int key) {
    enum top_mode question = view->mode;
    view->mode = TOP_BROWSING;
    if (key != 'y' && key != 'Y')
        return TOP_GO_ON;
    if (question == TOP_ASKING_ATTACH)
        return TOP_ATTACH;
    top_write_verb(view->selected, &top_pause);
    return TOP_GO_ON;
}

static enum top_action act_on_selected(struct top_view *view, int key) {
    if (key == 'p') {
        view->mode = TOP_ASKING_PAUSE;
    } else if (key == 'r') {
        top_write_verb(view->selected, &top_resume);
    } else if (key == 'a' || key == TOP_KEY(KEY_ENTER)) {
        if (g_str_equal(top_row_state(view->selected), "running"))
            return TOP_ATTACH;
        view->mode = TOP_ASKING_ATTACH; /* a terminal would wake it, and start the bill */
    }
    return TOP_GO_ON;
}

static enum top_action browse(struct top_view *view, int key) {
    unsigned columns = view->fleet->has_costs ? TOP_COLUMNS : TOP_COLUMN_COST;
    const char *sort_key = key < 128 ? memchr(sort_keys, key, columns) : NULL;
    if (key == 'q' || key == TOP_KEY(KEY_F(10)))
        return TOP_QUIT;
    if (stride_of(key, 1) != 0)
        top_view_move(view, stride_of(key, view->height));
    else if (sort_key)
        top_view_sort(view, (enum top_column)(sort_key - sort_keys));
    else if (key == '<' || key == TOP_KEY(KEY_LEFT))
        top_view_sort(view, (view->sort + columns - 1) % columns);
    else if (key == '>' || key == TOP_KEY(KEY_RIGHT))
        top_view_sort(view, (view->sort + 1) % columns);
    else if (key == 'I')
        top_view_sort(view, view->sort);
    else if (key == '/')
        view->mode = TOP_FILTERING;
    else if (key == TOP_KEY_ESCAPE)
        edit_filter(view, key);
    else if (key == '?' || key == 'h' || key == TOP_KEY(KEY_F(1)))
        view->mode = TOP_HELPING;
    else if (view->selected)
        return act_on_selected(view, key);
    return TOP_GO_ON;
}

enum top_action top_press(struct top_view *view, int key) {
    view->fleet->has_changed = true;
    if (key == CONTROL('l')) {
        top_terminal_invalidate();
        return TOP_GO_ON;
    }
    switch (view->mode) {
    case TOP_BROWSING:
        return browse(view, key);
    case TOP_FILTERING:
        edit_filter(view, key);
        return TOP_GO_ON;
    case TOP_HELPING:
        view->first_help_line += stride_of(key, view->height);
        if (stride_of(key, 1) == 0)
            view->mode = TOP_BROWSING;
        return TOP_GO_ON;
    default:
        return answer(view, key);
    }
}
