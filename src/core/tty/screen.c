#include "miosafs/core/screen.h"

#include "miosafs/core/emulator.h"

static bool replay(struct emulator *emulator, GBytes *output, const struct size_change *sizes,
                   size_t size_count, struct fault *fault) {
    size_t size;
    const char *bytes = g_bytes_get_data(output, &size);
    size_t offset = 0;
    size_t next_change = 1;
    while (offset < size || next_change < size_count) {
        if (!emulator_check_deadline(emulator, fault))
            return false;
        if (next_change < size_count && MIN(sizes[next_change].offset, size) <= offset)
            emulator_resize(emulator, sizes[next_change++].size);
        else
            offset += emulator_feed(emulator, bytes + offset, size - offset).consumed;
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
