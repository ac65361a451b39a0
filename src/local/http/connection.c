#include "miosafs/local/http/connection.h"

#include "miosafs/base/text.h"
#include "miosafs/base/timer.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#define BUFFER_BYTES (64 * 1024)
#define LENGTH_UNKNOWN (-1)

void http_trust(struct http_connection *connection) {
    connection->deadline_ms = INT64_MAX;
}

/* Returns what poll found, or 0 past the deadline. */
static int await(const struct http_connection *connection, short events) {
    struct pollfd watched = {.fd = connection->socket, .events = events};
    for (int64_t left; !watched.revents && (left = connection->deadline_ms - clock_ms()) > 0;)
        poll(&watched, 1, (int)MIN(left, G_MAXINT));
    return watched.revents;
}

/* A client that has closed its side has left. */
static bool await_room(const struct http_connection *connection) {
    return await(connection, POLLOUT | POLLRDHUP) == POLLOUT;
}

/* Waits until something is unread. False if nothing more will come. */
static bool fill(struct http_connection *connection) {
    while (connection->unread_length == 0 && await(connection, POLLIN)) {
        ssize_t length = recv(connection->socket, connection->buffer, BUFFER_BYTES, 0);
        if (length == 0 || (length < 0 && errno != EAGAIN))
            break;
        connection->unread = connection->buffer;
        connection->unread_length = (size_t)MAX(length, 0);
    }
    return connection->unread_length > 0;
}

static void consume(struct http_connection *connection, size_t length) {
    connection->unread += length;
    connection->unread_length -= length;
}

size_t http_take_unread(struct http_connection *connection, void *bytes, size_t room) {
    size_t length = MIN(room, connection->unread_length);
    memcpy(bytes, connection->unread, length);
    consume(connection, length);
    return length;
}

/* Drops the line's end, and of a line past the limit all but enough to tell. */
static bool read_line(struct http_connection *connection, GString *line) {
    g_string_truncate(line, 0);
    for (const char *end = NULL; !end;) {
        if (!fill(connection))
            return false;
        end = memchr(connection->unread, '\n', connection->unread_length);
        size_t length = end ? (size_t)(end - connection->unread) : connection->unread_length;
        if (line->len <= MAX_HEADER_BYTES + 1)
            g_string_append_len(line, connection->unread, (gssize)length);
        consume(connection, end ? length + 1 : length);
    }
    if (line->len > 0 && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    return true;
}

/* False if they do not come, or are too long. A malformed one only sets `error`. */
static bool read_headers(struct http_connection *connection, GString *line,
                         struct local_error *error) {
    struct http_head *head = &connection->head;
    connection->keep_alive = head->is_http_1_1;
    for (size_t total = 0;;) {
        if (!read_line(connection, line) || (total += line->len + 2) > MAX_HEADER_BYTES)
            return false;
        if (line->len == 0)
            break;
        connection->keep_alive &= http_parse_header(line->str, head, error);
    }
    connection->keep_alive &=
        !http_header_lists(head, "connection", "close") && !http_header(head, "upgrade");
    connection->awaits_continue = http_header_lists(head, "expect", "100-continue");
    connection->body = http_body_framing(head);
    return true;
}

bool http_send(struct http_connection *connection, const char *bytes, size_t length, int flags) {
    size_t sent = 0;
    while (sent < length && await_room(connection)) {
        ssize_t part = send(connection->socket, bytes + sent, length - sent, flags);
        if (part < 0 && errno != EAGAIN)
            break;
        sent += (size_t)MAX(part, 0);
    }
    connection->keep_alive &= sent == length;
    return sent == length;
}

bool http_read(struct http_connection *connection, GString *content, struct local_error *error) {
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (connection->awaits_continue)
        http_send(connection, go_on, strlen(go_on), 0);
    connection->awaits_continue = false;
    if (connection->body.state == FRAMING_BROKEN || !fill(connection))
        return refuse(error, 400, "INVALID_BODY", "a body needs one valid length, or valid chunks");
    consume(connection, framing_feed(&connection->body, connection->unread,
                                     connection->unread_length, content));
    return true;
}

static void send_head(struct http_connection *connection, unsigned status, const char *type,
                      int64_t length, const char *request_id) {
    /* Closing tells a client that sent its next request early to send it again. */
    if (connection->body.state != FRAMING_COMPLETE || connection->unread_length > 0)
        connection->keep_alive = false;
    connection->is_chunked = length == LENGTH_UNKNOWN && connection->head.is_http_1_1;
    g_autofree char *new_id = request_id ? NULL : text_random_token();
    g_autoptr(GString) head = g_string_new(NULL);
    g_string_printf(head, "HTTP/1.1 %u %s\r\ncontent-type: %s\r\nx-request-id: %s\r\n", status,
                    status < 400 ? "OK" : "Error", type, request_id ? request_id : new_id);
    if (length != LENGTH_UNKNOWN)
        g_string_append_printf(head, "content-length: %" G_GINT64_FORMAT "\r\n", length);
    if (connection->is_chunked)
        g_string_append(head, "transfer-encoding: chunked\r\n");
    g_string_append(head, connection->keep_alive ? "\r\n" : "connection: close\r\n\r\n");
    http_send(connection, head->str, head->len, length ? MSG_MORE : 0);
}

static void send_json(struct http_connection *connection, unsigned status, json_t *value,
                      const char *request_id) {
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    if (!text)
        g_error("out of memory");
    json_decref(value);
    size_t length = strlen(text);
    send_head(connection, status, "application/json", (int64_t)length, request_id);
    http_send(connection, text, length, 0);
}

bool http_reply_json(struct http_connection *connection, unsigned status, json_t *value) {
    send_json(connection, status, value, NULL);
    return true;
}

void http_reply_file(struct http_connection *connection, int fd, int64_t size) {
    send_head(connection, 200, "application/octet-stream", size, NULL);
    while (size > 0 && await_room(connection)) {
        ssize_t part = sendfile(connection->socket, fd, NULL, (size_t)size);
        if (part == 0 || (part < 0 && errno != EAGAIN))
            break;
        size -= MAX(part, 0);
    }
    /* Only closing can tell the client that the file has shrunk. */
    connection->keep_alive &= size == 0;
}

void http_reply_stream(struct http_connection *connection, const char *type) {
    send_head(connection, 200, type, LENGTH_UNKNOWN, NULL);
}

bool http_write_chunk(struct http_connection *connection, GString *chunk, bool is_last) {
    if (connection->is_chunked) {
        g_autofree char *size = g_strdup_printf("%zx\r\n", chunk->len);
        g_string_prepend(chunk, size);
        g_string_append(chunk, is_last ? "\r\n0\r\n\r\n" : "\r\n");
    }
    return http_send(connection, chunk->str, chunk->len, 0);
}

/* The body is read first: only a client that has sent it all is sure to listen. */
static void reply_error(struct http_connection *connection, struct local_error *error) {
    g_autoptr(GString) dropped = g_string_new(NULL);
    while (!connection->awaits_continue && connection->body.state != FRAMING_COMPLETE &&
           http_read(connection, dropped, error))
        g_string_truncate(dropped, 0);
    g_autofree char *request_id = text_random_token();
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    json_t *body = json_pack("{s{ssssss}}", "error", "code", error->code, "message", message,
                             "request_id", request_id);
    send_json(connection, error->status, body, request_id);
}

/* Returns whether another request may follow. */
static bool serve_request(struct http_connection *connection, http_handler *handler) {
    if (connection->deadline_ms != INT64_MAX)
        connection->deadline_ms = clock_ms() + UNTRUSTED_REQUEST_SECONDS * 1000;
    g_autoptr(GString) line = g_string_new(NULL);
    while (line->len == 0)
        if (!read_line(connection, line))
            return false;
    struct local_error error = {0};
    http_parse_request_line(line->str, line->len, &connection->head, &error);
    bool is_whole = read_headers(connection, line, &error);
    if (is_whole && (error.status || !handler(connection, &error)))
        reply_error(connection, &error);
    http_head_clear(&connection->head);
    return is_whole && connection->keep_alive;
}

void http_serve(int socket, http_handler *handler) {
    struct http_connection connection = {.socket = socket, .buffer = g_malloc(BUFFER_BYTES)};
    while (serve_request(&connection, handler))
        continue;
    /* Closing with input unread would send a reset, and that destroys a reply not yet read. */
    shutdown(socket, SHUT_WR);
    while (fill(&connection))
        consume(&connection, connection.unread_length);
    close(socket);
    g_free(connection.buffer);
}
