#include "miosafs/core/vt/csi.h"

#include <glib.h>

enum {
    LENGTH_MAX = 64,
    NUMBER_MAX = 65535
};

static GRegex *compiled(GRegex **once, const char *pattern) {
    if (g_once_init_enter(once))
        g_once_init_leave(once, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return *once;
}

/* NULL if the group is empty. */
static const char *group(const GMatchInfo *match, int number) {
    int start, end;
    bool is_there = g_match_info_fetch_pos(match, number, &start, &end) && start < end;
    return is_there ? g_match_info_get_string(match) + start : NULL;
}

static unsigned number_at(const char *digits) {
    unsigned number = 0;
    for (; digits && g_ascii_isdigit(*digits) && number < NUMBER_MAX; digits++)
        number = number * 10 + (unsigned)g_ascii_digit_value(*digits);
    return MIN(number, NUMBER_MAX);
}

bool csi_read(const char *text, size_t size, struct csi *csi) {
    static GRegex *once;
    GRegex *form = compiled(&once, "\\A\\e\\[([<-?]?)([0-9]*+);?+([0-9]*+)[0-;]*+([ -/]*)([@-~])");
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(form, text, (gssize)MIN(size, LENGTH_MAX), 0, 0, &match, NULL))
        return false;
    const char *prefix = group(match, 1), *final = group(match, 5);
    *csi = (struct csi){
        .length = (size_t)(final - text) + 1,
        .prefix = (char)(prefix ? *prefix : 0),
        .final = *final,
        .has_intermediates = group(match, 4),
        .first = number_at(group(match, 2)),
        .second = number_at(group(match, 3)),
    };
    return true;
}

size_t csi_unfinished_length(const char *text, size_t size) {
    static GRegex *once;
    size_t window = MIN(size, LENGTH_MAX - 1);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match_full(compiled(&once, "\\e(\\[[ -?]*)?\\z"), text + size - window,
                              (gssize)window, 0, 0, &match, NULL)
               ? (size_t)(text + size - group(match, 0))
               : 0;
}

void csi_move_to_column(struct tsm_screen *screen, unsigned x) {
    tsm_screen_move_line_home(screen);
    tsm_screen_move_right(screen, x);
}

/* A page has no regions and loses no rows, so scrolling moves the cursor instead of the text. */
static bool apply_to_page(const struct csi *csi, struct tsm_screen *screen, unsigned top) {
    unsigned count = MAX(csi->first, 1);
    switch (csi->final) {
    case 'H':
    case 'f':
        tsm_screen_move_to(screen, MAX(csi->second, 1) - 1, top + count - 1);
        return true;
    case 'd':
        tsm_screen_move_to(screen, tsm_screen_get_cursor_x(screen), top + count - 1);
        return true;
    case 'S':
        tsm_screen_move_down(screen, count, false);
        return true;
    case 'T':
        tsm_screen_move_up(screen, count, false);
        return true;
    default:
        return csi->final == 'r';
    }
}

static void set_region(struct tsm_screen *screen, unsigned top, unsigned bottom) {
    unsigned rows = tsm_screen_get_height(screen);
    bottom = bottom ? MIN(bottom, rows) : rows;
    if (top >= bottom)
        return;
    tsm_screen_set_margins(screen, top, bottom);
    tsm_screen_move_to(screen, 0, 0);
}

static bool apply_plain(const struct csi *csi, struct tsm_screen *screen, struct tsm_vte *vte) {
    unsigned count = MAX(csi->first, 1);
    switch (csi->final) {
    case 'A':
    case 'B': /* libtsm would still wrap after a full row */
        csi_move_to_column(screen, tsm_screen_get_cursor_x(screen));
        return false;
    case 'E':
        tsm_screen_move_line_home(screen);
        tsm_screen_move_down(screen, count, false);
        return true;
    case 'F':
        tsm_screen_move_line_home(screen);
        tsm_screen_move_up(screen, count, false);
        return true;
    case 'G':
    case '`':
        csi_move_to_column(screen, count - 1);
        return true;
    case 'a':
        tsm_screen_move_right(screen, count);
        return true;
    case 'r':
        set_region(screen, count, csi->second);
        return true;
    case 's':
    case 'u':
        tsm_vte_input(vte, csi->final == 's' ? "\0337" : "\0338", 2);
        return true;
    case 'K': /* in a full row, libtsm would destroy the last character */
        return csi->first == 0 && tsm_screen_get_cursor_x(screen) == tsm_screen_get_width(screen);
    default:
        return csi->final == 'p' || csi->final == 'm'; /* a reset, to libtsm; and colours */
    }
}

bool csi_apply(const struct csi *csi, struct tsm_screen *screen, struct tsm_vte *vte,
               int page_top) {
    if (!csi->prefix && !csi->has_intermediates)
        return (page_top >= 0 && apply_to_page(csi, screen, (unsigned)page_top)) ||
               apply_plain(csi, screen, vte);

    /* libtsm goes by the last letter alone: it would take many a question for a scroll or reset. */
    if (csi->has_intermediates || csi->prefix != '?' || !strchr("hlJK", csi->final))
        return true;
    /* Leaving the alternate screen when not on it would erase the text, or go back to its top. */
    if (csi->final == 'l' && (csi->first == 1047 || csi->first == 1049) && !csi->second)
        return !(tsm_screen_get_flags(screen) & TSM_SCREEN_ALTERNATE);
    if (csi->first != 6 || csi->second || page_top >= 0)
        return false;
    tsm_vte_input(vte, csi->final == 'h' ? "\033[?6h\033[H" : "\033[?6l\033[H", 8);
    return true;
}
