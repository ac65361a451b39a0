#include "miosafs/core/screen.h"

#include "miosafs/core/emulator.h"

#define SEQUENCE_MAX 32
#define KEPT_COLS_MAX 400
#define KEPT_ROWS_MAX 150

/* Skips plain lines that would only scroll away, looking for them once per screenful. */
static bool feed(struct emulator *emulator, const char *bytes, size_t size, struct fault *fault) {
    unsigned rows = tsm_screen_get_height(emulator_screen(emulator));
    unsigned scrolls = 0;
    for (size_t offset = 0; offset < size;) {
        if (!emulator_check_deadline(emulator, fault))
            return false;
        struct emulator_cursor cursor = emulator_cursor(emulator);
        bool scrolling = bytes[offset] == '\n' && cursor.x == 0 && cursor.y == rows - 1;
        offset += emulator_feed(emulator, bytes + offset, size - offset).consumed;
        if (scrolling && scrolls++ % rows == 0)
            offset += output_plain_length(bytes + offset, size - offset, rows);
    }
    return true;
}

/* Moves a size change out of the middle of a character. */
static size_t character_start(const char *bytes, size_t size, size_t offset) {
    while (offset < size && (bytes[offset] & 0xc0) == 0x80)
        offset++;
    return MIN(offset, size);
}

/* Output whose start is lost may begin inside a sequence, and on the alternate screen. */
static size_t skip_cut(struct emulator *emulator, const char *bytes, size_t size) {
    static const char enter[] = "\033[?1049h", leave[] = "\033[?1049l";
    const char *change = memmem(bytes, size, leave, strlen(leave) - 1);
    if (change && output_starts_with(change, size - (size_t)(change - bytes), leave))
        feed(emulator, enter, strlen(enter), &(struct fault){0});
    for (size_t at = 0; at < MIN(size, SEQUENCE_MAX); at++) {
        if (g_ascii_iscntrl(bytes[at]))
            return at;
    }
    return 0;
}

static bool replay(struct screen *screen, GBytes *output, const struct size_change *sizes,
                   size_t size_count, struct fault *fault) {
    size_t size, start = 0;
    const char *bytes = g_bytes_get_data(output, &size);
    if (!screen->emulator) {
        screen->emulator = emulator_create(sizes[0].size);
        if (screen->position > 0 && size > 0)
            start = skip_cut(screen->emulator, bytes, size);
    }
    struct emulator *emulator = screen->emulator;
    emulator_renew_deadline(emulator);
    for (size_t i = 0; i < size_count; i++) {
        size_t end = size;
        if (i + 1 < size_count)
            end = character_start(bytes, size, MAX(start, sizes[i + 1].offset));
        else if (start < size)
            end -= emulator_unfinished_length(bytes + start, size - start);
        emulator_resize(emulator, sizes[i].size);
        if (!emulator_check_deadline(emulator, fault) ||
            (end > start && !feed(emulator, bytes + start, end - start, fault)))
            return false;
        start = end;
    }
    screen->position += start;
    return true;
}

void screen_reset(struct screen *screen, uint64_t position) {
    emulator_destroy(screen->emulator);
    *screen = (struct screen){.position = position};
}

GBytes *screen_render(struct screen *screen, GBytes *output, const struct size_change *sizes,
                      size_t size_count, struct fault *fault) {
    if (!replay(screen, output, sizes, size_count, fault)) {
        screen_reset(screen, 0);
        return NULL;
    }
    GString *text = g_string_new(NULL);
    emulator_capture(screen->emulator);
    for (unsigned row = 0; row < tsm_screen_get_height(emulator_screen(screen->emulator)); row++) {
        emulator_append_row(screen->emulator, row, 0, text);
        g_string_append_c(text, '\n');
    }
    /* libtsm keeps the memory of its greatest width and height. */
    for (size_t i = 0; i < size_count; i++) {
        if (sizes[i].size.cols > KEPT_COLS_MAX || sizes[i].size.rows > KEPT_ROWS_MAX)
            screen_reset(screen, 0);
    }
    return g_string_free_to_bytes(text);
}

static void take_last_change(struct cursor_mode *mode, const char *bytes, size_t size) {
    const char *escape;
    for (size_t end = size; end > 0 && (escape = memrchr(bytes, '\033', end));) {
        end = (size_t)(escape - bytes);
        bool sets = output_starts_with(escape, size - end, "\033[?1h");
        if (sets || output_starts_with(escape, size - end, "\033[?1l") ||
            output_starts_with(escape, size - end, "\033c")) {
            mode->is_application = sets;
            return;
        }
    }
}

void cursor_mode_follow(struct cursor_mode *mode, const char *output, size_t size) {
    const size_t kept = sizeof mode->tail, added = MIN(size, kept);
    char seam[2 * sizeof mode->tail];
    if (size == 0)
        return;
    memcpy(seam, mode->tail, kept);
    memcpy(seam + kept, output, added);
    take_last_change(mode, seam, kept + added);
    take_last_change(mode, output, size);
    memcpy(mode->tail, size > kept ? output + size - kept : seam + added, kept);
}
