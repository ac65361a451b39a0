#include "miosafs/core/vt/csi.h"

#include <glib.h>
#include <string.h>

#define NUMBER_MAX 65535

/* Past the bytes from `low` to `high`. */
static const char *skip_range(const char *at, const char *end, char low, char high) {
    while (at < end && *at >= low && *at <= high)
        at++;
    return at;
}

/* These need no end, as a sequence's final byte follows its numbers. */
static bool is_in_numbers(char byte) {
    return byte >= '0' && byte <= ';';
}

unsigned csi_count(const struct csi *csi) {
    unsigned count = 1;
    for (const char *at = csi->numbers; is_in_numbers(*at); at++)
        count += *at == ';';
    return count;
}

unsigned csi_number(const struct csi *csi, unsigned index, unsigned part) {
    const char *at = csi->numbers;
    for (; index > 0 && is_in_numbers(*at); at++)
        index -= *at == ';';
    for (; part > 0 && is_in_numbers(*at) && *at != ';'; at++)
        part -= *at == ':';
    unsigned number = 0;
    for (; *at >= '0' && *at <= '9' && number < NUMBER_MAX; at++)
        number = number * 10 + (unsigned)(*at - '0');
    return MIN(number, NUMBER_MAX);
}

bool csi_read(const char *text, size_t size, struct csi *csi) {
    if (size < 3 || text[0] != '\033' || text[1] != '[')
        return false;
    const char *end = text + MIN(size, CSI_LENGTH_MAX);
    const char *numbers = skip_range(text + 2, text + 3, '<', '?');
    const char *intermediates = skip_range(numbers, end, '0', ';');
    const char *final = skip_range(intermediates, end, ' ', '/');
    if (final == end || *final < '@' || *final > '~')
        return false;
    *csi = (struct csi){
        .length = (size_t)(final - text) + 1,
        .prefix = (char)(numbers > text + 2 ? text[2] : 0),
        .final = *final,
        .intermediate = (char)(final > intermediates ? *intermediates : 0),
        .numbers = numbers,
    };
    csi->first = csi_number(csi, 0, 0);
    csi->second = csi_number(csi, 1, 0);
    return true;
}

size_t csi_unfinished_length(const char *text, size_t size) {
    size_t window = MIN(size, CSI_LENGTH_MAX - 1);
    const char *escape = window ? memrchr(text + size - window, '\033', window) : NULL;
    if (!escape)
        return 0;
    const char *end = text + size;
    bool may_go_on =
        escape + 1 == end || (escape[1] == '[' && skip_range(escape + 2, end, ' ', '?') == end);
    return may_go_on ? (size_t)(end - escape) : 0;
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
    if (!csi->prefix && !csi->intermediate)
        return (page_top >= 0 && apply_to_page(csi, screen, (unsigned)page_top)) ||
               apply_plain(csi, screen, vte);

    /* libtsm goes by the last letter alone: it would take many a question for a scroll or reset. */
    if (csi->intermediate || csi->prefix != '?' || !strchr("hlJK", csi->final))
        return true;
    /* Leaving the alternate screen when not on it would erase the text, or go back to its top. */
    if (csi->final == 'l' && (csi->first == 1047 || csi->first == 1049) && !csi->second)
        return !(tsm_screen_get_flags(screen) & TSM_SCREEN_ALTERNATE);
    if (csi->first != 6 || csi->second || page_top >= 0)
        return false;
    tsm_vte_input(vte, csi->final == 'h' ? "\033[?6h\033[H" : "\033[?6l\033[H", 8);
    return true;
}
