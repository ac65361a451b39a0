/* The modes that outlast the output that set them. Output is followed only as it is dropped. */
#include "terminal_private.h"

void terminal_follow_dropped(struct scrollback *scrollback, const char *bytes, size_t size) {
    modes_follow(&CONTAINER_OF(scrollback, struct terminal, scrollback)->old_modes, bytes, size);
}

void terminal_follow_skipped(struct terminal *terminal, uint64_t size) {
    struct modes *modes = &terminal->old_modes;
    g_autoptr(GBytes) missed = g_steal_pointer(&terminal->missed_modes);
    uint64_t position = modes->position;
    modes_skip(modes, 0);
    if (missed)
        modes_follow(modes, g_bytes_get_data(missed, NULL), g_bytes_get_size(missed));
    modes->position = position;
    modes_skip(modes, size);
}

/* A resize ends a region. One of the whole screen is none, and would confine a larger window. */
static bool has_region(const struct terminal *terminal, const struct modes *modes) {
    const struct size_change *sizes = (const void *)terminal->size_history->data;
    struct terminal_size size = sizes[0].size;
    for (guint i = 1; i < terminal->size_history->len && sizes[i].offset <= modes->position; i++) {
        if (sizes[i].offset > modes->region.set_at &&
            (sizes[i].size.rows != size.rows || sizes[i].size.cols != size.cols))
            return false;
        size = sizes[i].size;
    }
    return modes->region.top > 1 ||
           (modes->region.bottom > 0 && modes->region.bottom < (unsigned)size.rows);
}

struct modes terminal_old_modes(const struct terminal *terminal) {
    struct modes modes = terminal->old_modes;
    if (!has_region(terminal, &modes))
        modes.region.top = modes.region.bottom = 0;
    return modes;
}

GBytes *terminal_modes_text(const struct terminal *terminal) {
    struct modes modes = terminal_old_modes(terminal);
    GString *out = g_string_new(NULL);
    modes_append_setting(&modes, out);
    g_string_append_len(out, modes.unfinished, (gssize)modes.unfinished_length);
    return g_string_free_to_bytes(out);
}

bool terminal_has_application_cursor(struct terminal *terminal) {
    struct modes *modes = &terminal->newer_modes;
    if (modes->position < terminal->scrollback.start)
        *modes = terminal->old_modes;
    g_autoptr(GBytes) output = scrollback_copy(&terminal->scrollback, modes->position);
    modes_follow(modes, g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    return modes_have_application_cursor(modes);
}
