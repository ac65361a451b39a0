/*
 * The output is replayed on a tall screen of the real width, whose rows are moved into the text
 * before they can scroll away or be cleared.
 */
#include "miosafs/core/emulator.h"
#include "miosafs/core/screen.h"

#include <errno.h>

enum {
    ROWS = 256,
    KEPT_ROWS = 64, /* how far up a progress display can always reach */
    DECORATION_LIMIT = 2048,
    TEXT_ALLOWANCE = 16 * 1024 * 1024,
    TEXT_PER_OUTPUT_BYTE = 8, /* a tab */
};

struct transcript {
    struct emulator *emulator;
    struct tsm_screen *screen;
    GString *text;
    unsigned wrapped_after[ROWS]; /* for a row that continues in the next: its length */
    bool past_echo;               /* the cursor has really been at the left margin */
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
    const char *restore = memmem(bytes, MIN(size, DECORATION_LIMIT), "\0338", 2);
    size_t length = restore ? (size_t)(restore - bytes) + 2 : 0;
    return memchr(bytes, '\n', length) ? 0 : length;
}

/* A progress display returns to the margin again soon; readline does so a full row later. */
static bool returns_again_within(const char *bytes, size_t size, size_t cols) {
    size_t window = MIN(size, cols);
    const char *again = memchr(bytes, '\r', window);
    if (!again || memchr(bytes, '\n', (size_t)(again - bytes)))
        return false;
    size_t rest = size - (size_t)(again - bytes);
    return !output_starts_with(again, rest, "\r\n") && !output_starts_with(again, rest, "\r\033M");
}

/*
 * The length of what readline prints at `bytes` only to force a wrap, or 0. The echo on the first
 * line began after a prompt that is not in the output, so here the margin falls elsewhere, and
 * these returns would overwrite the command.
 */
static size_t forced_wrap_length(const char *bytes, size_t size, size_t cols) {
    if (output_starts_with(bytes, size, " \r\033M")) {
        /* The command ends at the margin: go back up, erase its last character and repeat it. */
        const char *erase = memmem(bytes, MIN(size, 4 * cols + 16), "\033[K", 3);
        const char *end =
            erase ? memchr(erase, '\r', MIN(size - (size_t)(erase - bytes), 8)) : NULL;
        return end ? (size_t)(end - bytes) : 0;
    }
    /* One character too many, a space or the next one, and a return to overwrite it. */
    size_t extra = (size_t)g_utf8_skip[(guchar)bytes[0]];
    if (size <= 2 * extra || bytes[extra] != '\r' || g_ascii_iscntrl(bytes[0]))
        return 0;
    const char *next = bytes + extra + 1;
    bool overwritten = bytes[0] == ' ' ? !g_ascii_iscntrl(*next) : memcmp(bytes, next, extra) == 0;
    return overwritten && !returns_again_within(next, size - extra - 1, cols) ? extra + 1 : 0;
}

/* Takes the next piece of output and returns its length, or only makes room and returns 0. */
static size_t advance(struct transcript *transcript, const char *bytes, size_t size) {
    struct emulator *emulator = transcript->emulator;
    if (on_alternate_screen(transcript))
        return emulator_feed(emulator, bytes, size).consumed;

    unsigned cols = tsm_screen_get_width(transcript->screen);
    size_t skipped = bytes[0] == '\033' ? decoration_length(bytes, size) : 0;
    if (!skipped && !transcript->past_echo)
        skipped = forced_wrap_length(bytes, size, cols);
    if (skipped)
        return skipped;

    /* A scrolling region would let rows vanish before they are retired. */
    tsm_screen_set_margins(transcript->screen, 0, 0);
    if (bytes[0] == '\033' && starts_new_page(bytes, size)) {
        retire_rows(transcript, emulator_capture(emulator));
        memset(transcript->wrapped_after, 0, sizeof transcript->wrapped_after);
    } else if (emulator_cursor(emulator).y == ROWS - 1) {
        return make_room(transcript, bytes, size);
    }

    /* At the margin a tab does nothing, which would run two words together. */
    struct emulator_cursor cursor = emulator_cursor(emulator);
    bool is_idle_tab = bytes[0] == '\t' && cursor.x + 1 >= cols;
    struct emulator_step step =
        is_idle_tab ? emulator_feed(emulator, " ", 1) : emulator_feed(emulator, bytes, size);
    transcript->past_echo |= bytes[0] == '\r' || bytes[0] == '\n';
    if (bytes[0] == '\n')
        transcript->wrapped_after[cursor.y] = 0;
    else if (step.wrapped_after && emulator_cursor(emulator).y == cursor.y + 1)
        transcript->wrapped_after[cursor.y] = step.wrapped_after;
    return step.consumed;
}

static bool replay(struct transcript *transcript, GBytes *output, struct fault *fault) {
    size_t size;
    const char *bytes = g_bytes_get_data(output, &size);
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

GBytes *transcript_render(GBytes *output, int cols, struct fault *fault) {
    struct emulator *emulator = emulator_create((struct terminal_size){cols, ROWS});
    struct transcript transcript = {
        .emulator = emulator,
        .screen = emulator_screen(emulator),
        .text = g_string_new(NULL),
    };
    bool complete = replay(&transcript, output, fault);
    emulator_destroy(emulator);
    g_autoptr(GBytes) text = g_string_free_to_bytes(transcript.text);
    return complete ? g_steal_pointer(&text) : NULL;
}
