/* A terminal's `data`: raw bytes both ways. */
#include "miosafs/fs/handle.h"

#include <errno.h>
#include <string.h>

#define SAME_TEXT_MIN 256
#define SAME_PROMPT_MIN 8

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
        if (!terminal_start(terminal, handle_writes(handle) ? MAY_WAKE : MUST_NOT_WAKE, fault))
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

static void peek(const struct handle *handle, size_t size, struct bytes_waiter *waiter) {
    struct fault fault;
    if (handle->reader.has_missed)
        fault_set(&fault, ECONNRESET, "open it again for the rest",
                  "output was lost, as the guest could not hold all of it during a break");
    else
        waiter->bytes = scrollback_peek(&handle->place.terminal->scrollback, &handle->reader, size);
    waiter->waiter.wake(&waiter->waiter, handle->reader.has_missed ? &fault : NULL);
}

static void advance(struct handle *handle, size_t size) {
    terminal_advance(handle->place.terminal, &handle->reader, size);
}

int64_t scrollback_size(const struct place *place) {
    const struct scrollback *scrollback =
        place->terminal ? &place->terminal->scrollback : &command_run(place->command)->output.log;
    return (int64_t)(scrollback->end - scrollback->start);
}

const struct stream data_stream = {
    .open = open_data,
    .close = close_data,
    .has_output = has_output,
    .peek = peek,
    .advance = advance,
    .size = scrollback_size,
    .awaits_start = true,
};

static void type(struct terminal *terminal, const void *bytes, size_t size, struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter, terminal_write(terminal, bytes, size, &fault) ? NULL : &fault);
}

static void write_input(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    type(handle->place.terminal, bytes, size, waiter);
}

static GString *without_returns(GBytes *bytes) {
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    GString *text = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++) {
        if (data[i] != '\r')
            g_string_append_c(text, data[i]);
    }
    return text;
}

/*
 * An edit tool reads the scrollback or a part of it, drops the returns, changes one place and
 * writes it all back, so its text begins or ends as the scrollback does. So can a line that is just
 * typed again, as early input is echoed first. But nobody types the whole scrollback, SAME_TEXT_MIN
 * bytes of it, the shell's escapes, or an earlier line's end and then the prompt.
 */
static bool is_edit_of_scrollback(const struct terminal *terminal, GBytes *content) {
    g_autoptr(GBytes) scrollback = scrollback_copy(&terminal->scrollback, 0);
    g_autoptr(GString) old = without_returns(scrollback);
    g_autoptr(GString) new = without_returns(content);
    size_t head = 0, tail = 0, most = MIN(old->len, new->len);
    while (head < most && old->str[head] == new->str[head])
        head++;
    while (tail < most && old->str[old->len - 1 - tail] == new->str[new->len - 1 - tail])
        tail++;
    return (head > 0 && head == old->len) || head >= SAME_TEXT_MIN ||
           (head >= SAME_PROMPT_MIN && memchr(old->str, '\033', head)) ||
           (tail > 0 && new->str[new->len - 1] != '\n' &&
            memchr(new->str + new->len - tail, '\n', tail));
}

static void replace(const struct place *place, GBytes *content, struct waiter *waiter) {
    struct fault fault;
    if (g_bytes_get_size(content) == 0) {
        waiter->wake(waiter, NULL);
    } else if (is_edit_of_scrollback(place->terminal, content)) {
        fault_set(&fault, EINVAL, "write only the new input to data; do not edit it",
                  "this holds the terminal's own output, and would type it all again");
        waiter->wake(waiter, &fault);
    } else {
        type(place->terminal, g_bytes_get_data(content, NULL), g_bytes_get_size(content), waiter);
    }
}

static struct waitlist *congestion(const struct handle *handle) {
    struct terminal *terminal = handle->place.terminal;
    return terminal_has_room(terminal) ? NULL : &terminal->drained;
}

const struct sink data_sink = {.write = write_input, .replace = replace, .congestion = congestion};
