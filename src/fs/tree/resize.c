/* A terminal's `resize`, and pty/resize, which finds the terminal that its caller has open. */
#include "miosafs/fs/caller.h"
#include "miosafs/fs/handle.h"

#include <errno.h>

static bool is_held_by(const struct handle *handle, pid_t caller, GHashTable *inodes) {
    /* Root's descriptors are hidden from a daemon that runs as the owner. */
    return inodes ? g_hash_table_contains(inodes, &handle->node->inode)
                  : caller_descends_from(caller, handle->place.caller);
}

static struct terminal *terminal_of(const struct place *place, struct fault *fault) {
    static const char cure[] = "write to that terminal's own pty/N/resize";
    if (place->terminal)
        return place->terminal;
    g_autoptr(GHashTable) inodes = caller_open_inodes(place->caller);
    struct terminal *found = NULL;
    for (const GList *item = place->fs->handles.head; item; item = item->next) {
        const struct handle *handle = item->data;
        struct terminal *terminal = handle->place.terminal;
        if (!handle->is_attached || terminal->sandbox != place->sandbox || terminal == found ||
            !terminal->listed || !is_held_by(handle, place->caller, inodes))
            continue;
        if (found) {
            fault_set(fault, EINVAL, cure,
                      "the writer has several of this sandbox's terminals open");
            return NULL;
        }
        found = terminal;
    }
    if (!found)
        fault_set(fault, EINVAL, cure, "the writer has none of this sandbox's terminals open");
    return found;
}

GBytes *resize_text(const struct place *place) {
    struct fault unused;
    const struct terminal *terminal = terminal_of(place, &unused);
    GString *out = g_string_new(NULL);
    if (terminal)
        g_string_printf(out, "%d %d\n", terminal->size.cols, terminal->size.rows);
    return g_string_free_to_bytes(out);
}

static bool resize(const struct place *place, const char *text, size_t length,
                   struct fault *fault) {
    struct terminal_size size;
    bool looks_swapped;
    if (!size_parse(text, length, &size, &looks_swapped, fault))
        return false;
    struct terminal *terminal = terminal_of(place, fault);
    if (!terminal || !terminal_resize(terminal, size, fault))
        return false;
    if (looks_swapped) {
        struct fault note;
        fault_set(&note, 0, "resize takes COLS ROWS, and `stty size` prints the reverse",
                  "the terminal is now taller than wide: %d columns and %d rows", size.cols,
                  size.rows);
        place_report(place, NULL, &note);
    }
    return true;
}

static void write_size(struct handle *handle, const char *bytes, size_t size,
                       struct waiter *waiter) {
    struct fault fault;
    /* bash writes a line at a time. A blank one alone is more likely an unset variable. */
    bool is_filler =
        (handle->was_written || memchr(bytes, '#', size)) && size_is_blank(bytes, size);
    handle->was_written = true;
    waiter->wake(waiter, is_filler || resize(&handle->place, bytes, size, &fault) ? NULL : &fault);
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct fault fault;
    size_t size;
    const char *bytes = g_bytes_get_data(content, &size);
    waiter->wake(waiter, size == 0 || resize(place, bytes, size, &fault) ? NULL : &fault);
}

const struct sink resize_sink = {.write = write_size, .replace = replace};
