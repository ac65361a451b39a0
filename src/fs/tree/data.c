/* A terminal's `data`: raw bytes both ways. */
#include "miosafs/fs/handle.h"

#include <errno.h>

static struct scrollback_reader *reader_of(struct handle *handle) {
    return handle_reads(handle) ? &handle->reader : NULL;
}

static bool open_data(struct handle *handle, struct fault *fault) {
    struct terminal *terminal = handle->place.terminal;
    if (terminal->session.state == SESSION_UNSTARTED) {
        /* So that neither `echo … > pty/new` nor `grep -R` leaves a terminal that none can use. */
        if (!handle_reads(handle) || (!handle_writes(handle) && (handle->flags & O_NONBLOCK)))
            return fault_set(fault, ENXIO, "open it both ways: exec 3<>pty/new",
                             "this kind of open starts no terminal");
        if (handle->place.fs->settings.read_only)
            return fault_set(fault, EROFS, "mount without ro",
                             "a read-only mount starts no terminal");
        if (!terminal_start(terminal, handle_writes(handle), fault))
            return false;
    }
    terminal_attach(terminal, reader_of(handle));
    handle->is_attached = true;
    return true;
}

static void close_data(struct handle *handle) {
    if (handle->is_attached)
        terminal_detach(handle->place.terminal, reader_of(handle));
}

static bool has_output(const struct handle *handle) {
    return handle->reader.position < handle->place.terminal->scrollback.end;
}

static GBytes *peek(const struct handle *handle, size_t size, struct fault *fault G_GNUC_UNUSED) {
    const char *bytes;
    size_t there = scrollback_peek(&handle->place.terminal->scrollback, &handle->reader, &bytes);
    return g_bytes_new_static(bytes, MIN(size, there));
}

static void advance(struct handle *handle, size_t size) {
    terminal_advance(handle->place.terminal, &handle->reader, size);
}

static int64_t final_size(const struct place *place) {
    const struct terminal *terminal = place->terminal;
    if (!session_has_finished(&terminal->session))
        return -1;
    return (int64_t)(terminal->scrollback.end - terminal->scrollback.start);
}

const struct stream data_stream = {
    .open = open_data,
    .close = close_data,
    .has_output = has_output,
    .peek = peek,
    .advance = advance,
    .final_size = final_size,
};

static void type(struct terminal *terminal, const void *bytes, size_t size, struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter, terminal_write(terminal, bytes, size, &fault) ? NULL : &fault);
}

static void write_input(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    type(handle->place.terminal, bytes, size, waiter);
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    if (g_bytes_get_size(content) == 0)
        waiter->wake(waiter, NULL);
    else
        type(place->terminal, g_bytes_get_data(content, NULL), g_bytes_get_size(content), waiter);
}

static struct waitlist *congestion(const struct handle *handle) {
    struct terminal *terminal = handle->place.terminal;
    return terminal_has_room(terminal) ? NULL : &terminal->drained;
}

const struct sink data_sink = {.write = write_input, .replace = replace, .congestion = congestion};
