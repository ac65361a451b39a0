/* tcp/PORT and tcp/HOST:PORT: each open is one connection, which the guest makes. */
#include "miosafs/base/text.h"
#include "miosafs/core/ports/connection.h"
#include "miosafs/fs/handle.h"

#include <errno.h>

static struct connection *connection_of(const struct handle *handle) {
    return handle->source;
}

/* The host, without the brackets round an address; empty if there is none; NULL for a bad name. */
static char *split_name(const char *name, int *port) {
    static const char form[] = "^(?|\\[([0-9a-f:.]+)]:|([0-9a-z_][0-9a-z_.-]*):|())([1-9]\\d*)\\z";
    static GRegex *regex;
    if (!regex)
        regex = g_regex_new(form, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) parts = g_regex_split(regex, name, 0);
    int64_t number;
    if (g_strv_length(parts) < 3 || !text_to_number(parts[2], 1, PORT_MAX, &number))
        return NULL;
    *port = (int)number;
    return g_strdup(parts[1]);
}

static bool open_port(struct handle *handle, struct fault *fault) {
    if (!handle_reads(handle) || !handle_writes(handle))
        return fault_set(fault, ENXIO, "open it both ways: exec 3<>tcp/PORT",
                         "this kind of open makes no connection");
    struct guest_socket target = {0};
    g_autofree char *host = split_name(handle->place.name, &target.port);
    target.name = *host && !g_str_equal(host, "localhost") ? host : NULL;
    handle->source = connection_open(handle->place.sandbox, &target, fault);
    return handle->source != NULL;
}

static void await_connection(struct handle *handle, struct waiter *waiter) {
    if ((handle->flags & O_NONBLOCK) && strchr(handle->place.name, ':'))
        waiter->wake(waiter, NULL);
    else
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

/* A file has no shutdown(2). */
static void end_input(struct handle *handle, size_t size) {
    if (connection_of(handle) && size == 0)
        connection_end_input(connection_of(handle));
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
    .write = write_input, .truncate = end_input, .replace = replace, .congestion = congestion};
static const struct entry port_entry = {
    .parent = "tcp", .stream = &port_stream, .sink = &port_sink};

static bool find_port(const struct place *parent, const char *name, struct place *child) {
    g_autofree char *host = split_name(name, &(int){0});
    if (host)
        *child = place_named(parent, name, &port_entry);
    return host != NULL;
}

const struct directory tcp_directory = {.find = find_port};
