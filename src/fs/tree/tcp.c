/* tcp/PORT: each open is one connection to that port in the guest. */
#include "miosafs/base/text.h"
#include "miosafs/core/ports/connection.h"
#include "miosafs/fs/handle.h"

#include <errno.h>

static struct connection *connection_of(const struct handle *handle) {
    return handle->source;
}

static bool open_port(struct handle *handle, struct fault *fault) {
    if (!handle_reads(handle) || !handle_writes(handle))
        return fault_set(fault, ENXIO, "open it both ways: exec 3<>tcp/PORT",
                         "this kind of open makes no connection");
    handle->source = connection_open(handle->place.sandbox,
                                     (int)g_ascii_strtoll(handle->place.number, NULL, 10), fault);
    return handle->source != NULL;
}

static void await_connection(struct handle *handle, struct waiter *waiter) {
    connection_await(connection_of(handle), waiter);
}

static void close_port(struct handle *handle) {
    if (connection_of(handle))
        connection_close(connection_of(handle));
}

static bool has_output(const struct handle *handle) {
    return connection_output(connection_of(handle), &(size_t){0}) != NULL;
}

static void peek(const struct handle *handle, size_t size, struct bytes_waiter *waiter) {
    size_t waiting;
    const void *bytes = connection_output(connection_of(handle), &waiting);
    waiter->bytes = g_bytes_new_static(bytes, MIN(size, waiting));
    waiter->waiter.wake(&waiter->waiter, NULL);
}

static void advance(struct handle *handle, size_t size) {
    connection_advance(connection_of(handle), size);
}

static struct waitlist *news(const struct handle *handle) {
    struct connection *connection = connection_of(handle);
    return connection_has_ended(connection) || connection->output_has_ended ? NULL
                                                                            : &connection->news;
}

static const struct fault *ending(const struct handle *handle) {
    return connection_of(handle)->output_has_ended ? NULL : &connection_of(handle)->fault;
}

static const struct stream port_stream = {
    .open = open_port,
    .begin = await_connection,
    .close = close_port,
    .has_output = has_output,
    .peek = peek,
    .advance = advance,
    .news = news,
    .ending = ending,
};

static void write_input(struct handle *handle, const char *bytes, size_t size,
                        struct waiter *waiter) {
    struct fault fault;
    waiter->wake(waiter,
                 connection_write(connection_of(handle), bytes, size, &fault) ? NULL : &fault);
}

static void replace(const struct place *place G_GNUC_UNUSED, GBytes *content G_GNUC_UNUSED,
                    struct waiter *waiter) {
    struct fault fault;
    fault_set(&fault, ENXIO, "use curl in a command", "a rename makes no connection");
    waiter->wake(waiter, &fault);
}

static struct waitlist *congestion(const struct handle *handle) {
    return connection_has_room(connection_of(handle)) ? NULL : &connection_of(handle)->drained;
}

static const struct sink port_sink = {
    .write = write_input, .replace = replace, .congestion = congestion};
static const struct entry port_entry = {
    .parent = "tcp", .stream = &port_stream, .sink = &port_sink};

static bool find_port(const struct place *parent, const char *name, struct place *child) {
    return place_find_number(parent, name, 1, PORT_MAX, &port_entry, child);
}

const struct directory tcp_directory = {.find = find_port};
