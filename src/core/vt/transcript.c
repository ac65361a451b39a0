/*
 * The output is replayed on a tall screen of the real width, whose rows are moved into the text
 * before they can scroll away or be cleared.
 */
#include "miosafs/core/vt/csi.h"
#include "miosafs/core/vt/emulator.h"
#include "miosafs/core/vt/screen.h"

#include <errno.h>

#define ROWS 256
#define KEPT_ROWS 64 /* how far up a progress display can always reach */
#define MOVE_ROOM 32 /* how far down a sequence can always move */
#define DECORATION_LIMIT 2048
#define TEXT_ALLOWANCE (16 * 1024 * 1024)
#define TEXT_PER_OUTPUT_BYTE 8 /* a tab */

struct transcript {
    struct emulator *emulator;
    struct tsm_screen *screen;
    GString *text;
    unsigned wrapped_after[ROWS]; /* for a row that continues in the next: its length */
    unsigned real_rows, top;      /* the real screen, which follows the cursor down */
    bool is_padded; /* readline filled the row with a blank, as a wide character comes next */
};

static bool on_alternate_screen(const struct transcript *transcript) {
    return tsm_screen_get_flags(transcript->screen) & TSM_SCREEN_ALTERNATE;
}

static void append_rows(struct transcript *transcript, unsigned count) {
    for (unsigned row = 0; row < count; row++) {
        unsigned wrapped_after = transcript->wrapped_after[row];
        emulator_append_row(transcript->emulator, row, wrapped_after, transcript->text);
        if (!wrapped_after)
            g_string_append_c(transcript->text, '\n');
    }
}

/* Moves the top `count` captured rows into the text. */
static void retire_rows(struct transcript *transcript, unsigned count) {
    append_rows(transcript, count);
    tsm_screen_scroll_up(transcript->screen, count);
    tsm_screen_move_up(transcript->screen, count, false);
    transcript->top -= MIN(transcript->top, count);
    for (unsigned row = 0; row < ROWS; row++)
        transcript->wrapped_after[row] =
            row + count < ROWS ? transcript->wrapped_after[row + count] : 0;
}

/* Makes room on a full screen. Returns how much of `bytes` it could copy straight to the text. */
static size_t make_room(struct transcript *transcript, const char *bytes, size_t size) {
    bool at_new_line = emulator_capture(transcript->emulator) < ROWS &&
                       emulator_cursor(transcript->emulator).x == 0;
    size_t plain = at_new_line ? output_plain_length(bytes, size, KEPT_ROWS) : 0;
    retire_rows(transcript, plain ? ROWS - 1 : ROWS - KEPT_ROWS);
    for (const char *line = bytes; line < bytes + plain;) {
        const char *end = memchr(line, '\r', (size_t)(bytes + plain - line));
        gssize length = end - line;
        while (length > 0 && line[length - 1] == ' ')
            length--;
        g_string_append_c(g_string_append_len(transcript->text, line, length), '\n');
        line = end + strlen("\r\n");
    }
    return plain;
}

static void append_rest(struct transcript *transcript) {
    unsigned used = emulator_capture(transcript->emulator);
    struct emulator_cursor cursor = emulator_cursor(transcript->emulator);
    if (used > cursor.y + 1) {
        append_rows(transcript, used);
        return;
    }
    append_rows(transcript, cursor.y);
    emulator_append_row(transcript->emulator, cursor.y, cursor.x, transcript->text);
}

static bool starts_new_page(const char *bytes, size_t size) {
    static const char *const sequences[] = {"\033[H", "\033[1;1H",   "\033[2J",
                                            "\033c",  "\033[?1049h", "\033[?47h"};
    for (size_t i = 0; i < G_N_ELEMENTS(sequences); i++) {
        if (output_starts_with(bytes, size, sequences[i]))
            return true;
    }
    return false;
}

/*
 * The length of "save the cursor, draw elsewhere, restore it" at `bytes`, or 0. apt draws its
 * status bar like that, in what it takes for the last row and is here in the middle of the text.
 */
static size_t decoration_length(const char *bytes, size_t size) {
    if (!output_starts_with(bytes, size, "\0337\033["))
        return 0;
    const char *restore = g_strstr_len(bytes, (gssize)MIN(size, DECORATION_LIMIT), "\0338");
    size_t length = restore ? (size_t)(restore - bytes) + 2 : 0;
    return memchr(bytes, '\n', length) ? 0 : length;
}

/* A line feed ends a line, unless it only steps down into the rest of it, as readline's do. */
static void end_line(struct transcript *transcript, unsigned row) {
    if (!transcript->wrapped_after[row])
        return;
    emulator_capture(transcript->emulator);
    if (emulator_row_is_blank(transcript->emulator, row + 1))
        transcript->wrapped_after[row] = 0;
}

/* A row whose end is erased no longer continues in the next. */
static void follow_erasure(struct transcript *transcript, const char *bytes, size_t size) {
    struct emulator_cursor cursor = emulator_cursor(transcript->emulator);
    struct csi csi;
    if (cursor.x == tsm_screen_get_width(transcript->screen)) {
        transcript->is_padded |= output_starts_with(bytes, size, "\033[K");
        return;
    }
    if (!transcript->wrapped_after[cursor.y] || !csi_read(bytes, size, &csi) || csi.first == 1)
        return;
    unsigned end = csi.final == 'J' ? ROWS : cursor.y + (csi.final == 'K');
    for (unsigned row = cursor.y; row < end; row++)
        transcript->wrapped_after[row] = 0;
}

/* Takes the next piece of output. Returns its length, or 0 if there is more to do first. */
static size_t advance(struct transcript *transcript, const char *bytes, size_t size) {
    struct emulator *emulator = transcript->emulator;
    if (on_alternate_screen(transcript)) {
        emulator_set_page_top(emulator, -1);
        return emulator_feed(emulator, bytes, size).consumed;
    }

    size_t skipped = decoration_length(bytes, size);
    if (skipped)
        return skipped;

    /* A region that a full-screen program left would let rows vanish before they are retired. */
    tsm_screen_set_margins(transcript->screen, 0, 0);
    bool is_sequence = bytes[0] == '\033';
    unsigned y = emulator_cursor(emulator).y;
    transcript->top = MAX(transcript->top + transcript->real_rows, y + 1) - transcript->real_rows;
    if (is_sequence && starts_new_page(bytes, size)) {
        retire_rows(transcript, emulator_capture(emulator));
        memset(transcript->wrapped_after, 0, sizeof transcript->wrapped_after);
        transcript->top = 0;
    } else if (y == ROWS - 1) {
        return make_room(transcript, bytes, size);
    } else if (is_sequence && y >= ROWS - MOVE_ROOM) {
        emulator_capture(emulator);
        retire_rows(transcript, ROWS - MOVE_ROOM - KEPT_ROWS);
    }
    emulator_set_page_top(emulator, (int)transcript->top);

    struct emulator_cursor cursor = emulator_cursor(emulator);
    if (is_sequence)
        follow_erasure(transcript, bytes, size);
    else if (bytes[0] == '\n')
        end_line(transcript, cursor.y);

    /* At the margin a tab does nothing, which would run two words together. */
    bool is_idle_tab = bytes[0] == '\t' && cursor.x + 1 >= tsm_screen_get_width(transcript->screen);
    struct emulator_step step =
        is_idle_tab ? emulator_feed(emulator, " ", 1) : emulator_feed(emulator, bytes, size);
    struct emulator_cursor after = emulator_cursor(emulator);
    if (step.wrapped_after && after.y == cursor.y + 1)
        transcript->wrapped_after[cursor.y] =
            step.wrapped_after - (transcript->is_padded && after.x == 2);
    transcript->is_padded &= is_sequence;
    return step.consumed;
}

static bool replay(struct transcript *transcript, const char *bytes, size_t size,
                   struct fault *fault) {
    size_t limit = TEXT_ALLOWANCE + TEXT_PER_OUTPUT_BYTE * size;
    for (size_t offset = 0; offset < size;) {
        if (!emulator_check_deadline(transcript->emulator, fault))
            return false;
        if (transcript->text->len > limit)
            return fault_set(fault, EFBIG, "read screen, or log for the raw output",
                             "the terminal's output expands to over %zu bytes of text", limit);
        offset += advance(transcript, bytes + offset, size - offset);
    }
    append_rest(transcript);
    return true;
}

static GString *render(const char *bytes, size_t size, struct terminal_size real,
                       struct fault *fault) {
    struct emulator *emulator = emulator_create((struct terminal_size){real.cols, ROWS});
    struct transcript transcript = {
        .emulator = emulator,
        .screen = emulator_screen(emulator),
        .text = g_string_new(NULL),
        .real_rows = (unsigned)real.rows,
    };
    bool complete = replay(&transcript, bytes, size, fault);
    emulator_destroy(emulator);
    g_autoptr(GString) text = transcript.text;
    return complete ? g_steal_pointer(&text) : NULL;
}

/* The length of `prompt` at the start of `text`, where a line's last blanks may be gone; or 0. */
static size_t shown_length(const GString *text, const GString *prompt) {
    size_t same = 0;
    while (same < prompt->len && text->str[same] == prompt->str[same])
        same++;
    bool ends_line = text->str[same] == '\n' || same == text->len;
    return same + (ends_line ? strspn(prompt->str + same, " ") : 0) == prompt->len ? same : 0;
}

GBytes *transcript_render_after(GBytes *output, size_t lead, struct terminal_size size,
                                struct fault *fault) {
    size_t length;
    const char *bytes = g_bytes_get_data(output, &length);
    if (length == lead)
        return g_bytes_new_static("", 0);

    /* Readline counts columns from the prompt's start, so its moves make sense only after that. */
    const char *newline = memrchr(bytes, '\n', lead);
    size_t start = newline ? (size_t)(newline - bytes) + 1 : 0;
    g_autoptr(GString) prompt =
        start < lead ? render(bytes + start, lead - start, size, fault) : NULL;
    bool continues = prompt && !strchr(prompt->str, '\n');
    if (!continues)
        start = lead;
    GString *text = render(bytes + start, length - start, size, fault);
    if (text && continues)
        g_string_erase(text, 0, (gssize)shown_length(text, prompt));
    return text ? g_string_free_to_bytes(text) : NULL;
}
