#include "miosafs/core/screen.h"

#include "miosafs/core/emulator.h"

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

static bool replay(struct emulator *emulator, GBytes *output, const struct size_change *sizes,
                   size_t size_count, struct fault *fault) {
    size_t size;
    const char *bytes = g_bytes_get_data(output, &size);
    size_t start = 0;
    for (size_t i = 0; i < size_count; i++) {
        size_t end = i + 1 < size_count ? MAX(start, sizes[i + 1].offset) : size;
        end = character_start(bytes, size, end);
        emulator_resize(emulator, sizes[i].size);
        if (!emulator_check_deadline(emulator, fault) ||
            (end > start && !feed(emulator, bytes + start, end - start, fault)))
            return false;
        start = end;
    }
    return true;
}

GBytes *screen_render(GBytes *output, const struct size_change *sizes, size_t size_count,
                      struct fault *fault) {
    struct emulator *emulator = emulator_create(sizes[0].size);
    GBytes *result = NULL;
    if (replay(emulator, output, sizes, size_count, fault)) {
        GString *text = g_string_new(NULL);
        emulator_capture(emulator);
        for (unsigned row = 0; row < tsm_screen_get_height(emulator_screen(emulator)); row++) {
            emulator_append_row(emulator, row, 0, text);
            g_string_append_c(text, '\n');
        }
        result = g_string_free_to_bytes(text);
    }
    emulator_destroy(emulator);
    return result;
}

bool screen_uses_application_cursor(const void *output, size_t size) {
    const char *bytes = output;
    const char *escape;
    for (size_t end = size; end > 0 && (escape = memrchr(bytes, '\033', end));) {
        end = (size_t)(escape - bytes);
        if (output_starts_with(escape, size - end, "\033[?1h"))
            return true;
        if (output_starts_with(escape, size - end, "\033[?1l") ||
            output_starts_with(escape, size - end, "\033c"))
            return false;
    }
    return false;
}
