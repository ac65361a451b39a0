#include "miosafs/core/vt/emulator.h"

#include "miosafs/core/vt/csi.h"
#include "miosafs/core/vt/glyphs.h"

#include <errno.h>

#define DEADLINE_SECONDS 5

/* libtsm starts with Latin-1 as its second character set, so one Ctrl-N garbles all text. */
#define ASCII_AS_SECOND_SET "\033)B"

/* Sequences that libtsm misreads or ignores, each with an equivalent that it knows. */
static const struct alias {
    const char *sequence, *equivalent;
} aliases[] = {
    {"\033k", "\033_"}, /* a window title under TERM=screen: a string to skip */
    {"\033c", "\033[?1047l\033c" ASCII_AS_SECOND_SET},
};

struct emulator {
    struct tsm_screen *screen;
    struct tsm_vte *vte;
    struct glyphs glyphs;
    unsigned cols, rows;
    int64_t deadline_us;
    gunichar last_code; /* the character just left of the cursor, or 0 if that is not known */
    struct csi repeat;  /* under way while `first` counts down */
    int page_top;
    gunichar *cells; /* the capture, row by row; valid up to each row's length; 0 is blank */
    unsigned lengths[TERMINAL_SIZE_MAX];
};

bool output_starts_with(const char *text, size_t size, const char *prefix) {
    size_t length = 0;
    while (prefix[length] && length < size && text[length] == prefix[length])
        length++;
    return !prefix[length];
}

size_t output_plain_length(const char *text, size_t size, unsigned spared) {
    size_t length = 0;
    for (size_t at = 0; at < size; at++) {
        if (g_ascii_isprint(text[at]))
            continue;
        if (!output_starts_with(text + at, size - at, "\r\n"))
            break;
        at++;
        if (spared > 0)
            spared--;
        else
            length = (size_t)((const char *)memchr(text + length, '\n', size - length) - text) + 1;
    }
    return length;
}

size_t output_join(char *tail, size_t kept, const char *output, size_t size, char *seam) {
    size_t added = MIN(size, kept);
    memcpy(seam, tail, kept);
    if (size > 0) {
        memcpy(seam + kept, output, added);
        memcpy(tail, size > kept ? output + size - kept : seam + added, kept);
    }
    return kept + added;
}

static void require_memory(int status) {
    if (status < 0)
        g_error("libtsm: %s", g_strerror(-status));
}

static void ignore_answer(G_GNUC_UNUSED struct tsm_vte *vte, G_GNUC_UNUSED const char *bytes,
                          G_GNUC_UNUSED size_t size, G_GNUC_UNUSED void *context) {
}

struct emulator *emulator_create(struct terminal_size size) {
    struct emulator *emulator = g_new0(struct emulator, 1);
    emulator_renew_deadline(emulator);
    emulator->page_top = -1;
    glyphs_init(&emulator->glyphs);
    require_memory(tsm_screen_new(&emulator->screen, NULL, NULL));
    require_memory(tsm_vte_new(&emulator->vte, emulator->screen, ignore_answer, NULL, NULL, NULL));
    tsm_vte_input(emulator->vte, ASCII_AS_SECOND_SET, strlen(ASCII_AS_SECOND_SET));
    emulator_resize(emulator, size);
    return emulator;
}

void emulator_resize(struct emulator *emulator, struct terminal_size size) {
    unsigned cols = (unsigned)CLAMP(size.cols, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX);
    unsigned rows = (unsigned)CLAMP(size.rows, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX);
    if (cols == emulator->cols && rows == emulator->rows)
        return;
    if (rows < emulator->rows) {
        /* libtsm drops rows from the top, but those below the cursor should go first. */
        unsigned below = emulator->rows - 1 - emulator_cursor(emulator).y;
        unsigned shift = MIN(below, emulator->rows - rows);
        tsm_screen_set_margins(emulator->screen, 0, 0);
        tsm_screen_scroll_down(emulator->screen, shift);
        tsm_screen_move_down(emulator->screen, shift, false);
    }
    require_memory(tsm_screen_resize(emulator->screen, cols, rows));
    emulator->cols = cols;
    emulator->rows = rows;
    emulator->last_code = 0;
    g_clear_pointer(&emulator->cells, g_free);
}

void emulator_destroy(struct emulator *emulator) {
    if (!emulator)
        return;
    tsm_vte_unref(emulator->vte);
    tsm_screen_unref(emulator->screen);
    glyphs_finish(&emulator->glyphs);
    g_free(emulator->cells);
    g_free(emulator);
}

struct tsm_screen *emulator_screen(const struct emulator *emulator) {
    return emulator->screen;
}

struct emulator_cursor emulator_cursor(const struct emulator *emulator) {
    return (struct emulator_cursor){tsm_screen_get_cursor_x(emulator->screen),
                                    tsm_screen_get_cursor_y(emulator->screen)};
}

void emulator_set_page_top(struct emulator *emulator, int row) {
    emulator->page_top = row;
}

void emulator_renew_deadline(struct emulator *emulator) {
    emulator->deadline_us = g_get_monotonic_time() + DEADLINE_SECONDS * G_USEC_PER_SEC;
}

bool emulator_check_deadline(const struct emulator *emulator, struct fault *fault) {
    return g_get_monotonic_time() < emulator->deadline_us ||
           fault_set(fault, ETIMEDOUT, "read log for the raw output, or use a smaller terminal",
                     "the terminal's output takes over %d s to render", DEADLINE_SECONDS);
}

static void write_cell(struct emulator *emulator, gunichar code) {
    tsm_screen_write(emulator->screen, code, &(struct tsm_screen_attr){0});
    emulator->last_code = code;
}

static void add_mark(struct emulator *emulator, gunichar mark) {
    if (!emulator->last_code)
        return;
    unsigned inserting = tsm_screen_get_flags(emulator->screen) & TSM_SCREEN_INSERT_MODE;
    tsm_screen_reset_flags(emulator->screen, inserting);
    csi_move_to_column(emulator->screen,
                       emulator_cursor(emulator).x - tsm_ucs4_get_width(emulator->last_code));
    write_cell(emulator, glyphs_combine(&emulator->glyphs, emulator->last_code, mark));
    tsm_screen_set_flags(emulator->screen, inserting);
}

/* libtsm squeezes a wide character into the last column, and its cursor then leaves the row. */
static unsigned wrap_wide_character(struct emulator *emulator, gunichar code) {
    csi_move_to_column(emulator->screen, emulator->cols - 1);
    tsm_screen_erase_cursor(emulator->screen);
    emulator->last_code = 0;
    if (!(tsm_screen_get_flags(emulator->screen) & TSM_SCREEN_AUTO_WRAP))
        return 0;
    tsm_screen_newline(emulator->screen);
    write_cell(emulator, code);
    return emulator->cols - 1;
}

/* Only libtsm knows whether a character is text or part of a sequence; its cursor tells. */
static unsigned feed_code(struct emulator *emulator, gunichar code) {
    unsigned width = code < 0x80 ? g_ascii_isprint(code) : tsm_ucs4_get_width(code);
    char bytes[6];
    struct emulator_cursor before = emulator_cursor(emulator);
    tsm_vte_input(emulator->vte, bytes, (size_t)g_unichar_to_utf8(code, bytes));
    struct emulator_cursor after = emulator_cursor(emulator);
    if (after.x > emulator->cols)
        return wrap_wide_character(emulator, code);

    bool moved = after.x != before.x || after.y != before.y;
    bool advanced = after.x == before.x + width && after.y == before.y;
    bool wrapped = width > 0 && moved && before.x == emulator->cols && after.x == width;
    if (moved)
        emulator->last_code = advanced || wrapped ? code : 0;
    return wrapped ? emulator->cols : 0;
}

static unsigned feed_character(struct emulator *emulator, gunichar character) {
    if (g_unichar_iscntrl(character))
        return 0;
    if (!g_unichar_iszerowidth(character))
        return feed_code(emulator, glyphs_code_of(&emulator->glyphs, character));
    add_mark(emulator, character);
    return 0;
}

/* One character at a time, so that the caller sees each wrap, and can give up. */
static struct emulator_step repeat_character(struct emulator *emulator) {
    unsigned wrapped_after = emulator->last_code ? feed_code(emulator, emulator->last_code) : 0;
    emulator->repeat.first = emulator->last_code ? emulator->repeat.first - 1 : 0;
    return (struct emulator_step){emulator->repeat.first ? 0 : emulator->repeat.length,
                                  wrapped_after};
}

static struct emulator_step feed_csi(struct emulator *emulator, const char *text, struct csi csi) {
    tsm_vte_input(emulator->vte, "\033\\", 2); /* like any ESC, it ends an unfinished sequence */
    bool is_plain = !csi.prefix && !csi.intermediate;
    if (is_plain && csi.final == 'b') {
        emulator->repeat = csi;
        emulator->repeat.first = MAX(csi.first, 1);
        return repeat_character(emulator);
    }
    if (!csi_apply(&csi, emulator->screen, emulator->vte, emulator->page_top))
        tsm_vte_input(emulator->vte, text, csi.length);
    /* grep --color puts ESC [ K after each colour, even between a letter and its mark. */
    if (csi.final != 'm' && (csi.final != 'K' || csi.first))
        emulator->last_code = 0;
    return (struct emulator_step){.consumed = csi.length};
}

static struct emulator_step feed_escape(struct emulator *emulator, const char *text, size_t size) {
    struct csi csi;
    if (csi_read(text, size, &csi))
        return feed_csi(emulator, text, csi);
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (output_starts_with(text, size, aliases[i].sequence)) {
            tsm_vte_input(emulator->vte, aliases[i].equivalent, strlen(aliases[i].equivalent));
            emulator->last_code = 0;
            return (struct emulator_step){.consumed = strlen(aliases[i].sequence)};
        }
    }
    tsm_vte_input(emulator->vte, text, 1);
    return (struct emulator_step){.consumed = 1};
}

struct emulator_step emulator_feed(struct emulator *emulator, const char *text, size_t size) {
    if (emulator->repeat.first)
        return repeat_character(emulator);
    if (text[0] == '\033')
        return feed_escape(emulator, text, size);
    /* In a full row, libtsm would let a tab destroy the last character. */
    if (text[0] == '\t' && emulator_cursor(emulator).x == emulator->cols)
        return (struct emulator_step){.consumed = 1};
    if ((guchar)text[0] < 0x80)
        return (struct emulator_step){1, feed_code(emulator, (guchar)text[0])};

    gunichar character = g_utf8_get_char_validated(text, (gssize)size);
    if (!g_unichar_validate(character))
        return (struct emulator_step){.consumed = 1}; /* as tmux does; also a character cut short */
    return (struct emulator_step){(size_t)g_unichar_to_utf8(character, NULL),
                                  feed_character(emulator, character)};
}

/* GLib also calls a character unfinished if other text follows too soon, or a NUL. */
static bool is_unfinished_character(const char *text, size_t size) {
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return false;
    }
    return *text && g_utf8_get_char_validated(text, (gssize)size) == (gunichar)-2;
}

size_t emulator_unfinished_length(const char *text, size_t size) {
    for (size_t length = 1; length <= MIN(size, 3); length++) {
        if (is_unfinished_character(text + size - length, length))
            return length;
    }
    return csi_unfinished_length(text, size);
}

static int capture_cell(G_GNUC_UNUSED struct tsm_screen *screen, G_GNUC_UNUSED uint64_t id,
                        const uint32_t *code, size_t length, unsigned width, unsigned x, unsigned y,
                        G_GNUC_UNUSED const struct tsm_screen_attr *attributes,
                        G_GNUC_UNUSED tsm_age_t age, void *context) {
    if (length == 0 || width == 0 || *code == ' ')
        return 0;
    struct emulator *emulator = context;
    gunichar *row = emulator->cells + (size_t)y * emulator->cols;
    while (emulator->lengths[y] < x)
        row[emulator->lengths[y]++] = 0;
    row[emulator->lengths[y]++] = *code;
    return 0;
}

unsigned emulator_capture(struct emulator *emulator) {
    if (!emulator->cells)
        emulator->cells = g_new(gunichar, (size_t)emulator->cols * emulator->rows);
    memset(emulator->lengths, 0, sizeof emulator->lengths);
    tsm_screen_draw(emulator->screen, capture_cell, emulator);
    unsigned used = emulator->rows;
    while (used > 0 && emulator->lengths[used - 1] == 0)
        used--;
    return used;
}

bool emulator_row_is_blank(const struct emulator *emulator, unsigned row) {
    return emulator->lengths[row] == 0;
}

void emulator_append_row(const struct emulator *emulator, unsigned row, unsigned pad_to,
                         GString *out) {
    const gunichar *cells = emulator->cells + (size_t)row * emulator->cols;
    unsigned length = emulator->lengths[row];
    for (unsigned x = 0; x < MAX(length, pad_to); x++) {
        gunichar code = x < length ? cells[x] : 0;
        bool is_wide = code >= 0x80 && tsm_ucs4_get_width(code) == 2;
        bool is_half_overwritten = is_wide && x + 1 < length && cells[x + 1];
        if (!code || is_half_overwritten) {
            g_string_append_c(out, ' ');
            continue;
        }
        glyphs_append(&emulator->glyphs, code, out);
        x += is_wide;
    }
}
