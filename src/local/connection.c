#include "miosafs/local/connection.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/loop.h"
#include "miosafs/local/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

struct connection {
    const struct service *service;
    int socket; /* -1 once it is a WebSocket's */
    struct watch watch;
    struct timer stranger; /* runs until the client has shown the key or a terminal's token */
    GString *line;
};

static unsigned count;

static void destroy(struct connection *connection) {
    watch_stop(&connection->watch);
    timer_stop(&connection->stranger);
    fd_clear(&connection->socket);
    g_string_free(connection->line, TRUE);
    g_free(connection);
    count--;
}

/* Whoever is reading the socket then meets its end. */
static void dismiss(void *context) {
    struct connection *connection = context;
    shutdown(connection->socket, SHUT_RDWR);
}

/* Returns 0 if there is nothing yet, or if the client has left and the connection is gone. */
static size_t receive(struct connection *connection, char *bytes, size_t room, int flags) {
    ssize_t length = recv(connection->socket, bytes, room, flags);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        destroy(connection);
    return (size_t)MAX(length, 0);
}

/* Closing with input unread would send a reset, and that destroys a reply not yet read. */
static void discard_input(void *connection, int events G_GNUC_UNUSED) {
    char bytes[64 * 1024];
    receive(connection, bytes, sizeof bytes, 0);
}

static void read_line(void *context, int events);

static void on_exchange(void *context, enum exchange_event event) {
    struct connection *connection = context;
    switch (event) {
    case EXCHANGE_UPGRADED:
        watch_stop(&connection->watch);
        fd_clear(&connection->socket);
        G_GNUC_FALLTHROUGH;
    case EXCHANGE_TRUSTED:
        timer_stop(&connection->stranger);
        break;
    case EXCHANGE_REUSABLE:
        if (timer_is_running(&connection->stranger))
            timer_start(&connection->stranger, STRANGER_IDLE_SECONDS * 1000, dismiss, connection);
        watch_set(&connection->watch, connection->socket, UV_READABLE, read_line, connection);
        break;
    case EXCHANGE_FINAL:
        shutdown(connection->socket, SHUT_WR);
        watch_set(&connection->watch, connection->socket, UV_READABLE, discard_input, connection);
        break;
    case EXCHANGE_LOST:
        destroy(connection);
        break;
    }
}

/* Takes nothing past the line's end, as the headers are for libwebsockets. */
static void read_line(void *context, int events G_GNUC_UNUSED) {
    struct connection *connection = context;
    char bytes[4096];
    size_t length = receive(connection, bytes, sizeof bytes, MSG_PEEK);
    if (length == 0)
        return;
    const char *end = memchr(bytes, '\n', length);
    if (!receive(connection, bytes, end ? (size_t)(end + 1 - bytes) : length, 0))
        return;
    GString *line = connection->line;
    if (line->len <= MAX_HEADER_BYTES + 1) /* enough to be refused, even less a CR */
        g_string_append_len(line, bytes, end ? end - bytes : (gssize)length);
    if (!end)
        return;
    if (line->len > 0 && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    if (line->len == 0)
        return;
    watch_set(&connection->watch, connection->socket, 0, NULL, NULL);
    if (exchange_start(connection->service, connection->socket, line, on_exchange, connection))
        g_string_truncate(line, 0);
    else
        destroy(connection);
}

void connection_start(const struct service *service, int socket) {
    if (count == MAX_CONNECTIONS) {
        close(socket);
        return;
    }
    count++;
    struct connection *connection = g_new(struct connection, 1);
    *connection =
        (struct connection){.service = service, .socket = socket, .line = g_string_new(NULL)};
    timer_start(&connection->stranger, STRANGER_IDLE_SECONDS * 1000, dismiss, connection);
    watch_set(&connection->watch, socket, UV_READABLE, read_line, connection);
}
