/*
 * A client's socket, and the request that it is at. These calls block, on the connection's own
 * thread, so a slow client holds back only its own command, file or terminal.
 */
#pragma once

#include "miosafs/local/http/head.h"

#include <jansson.h>

struct http_connection {
    int socket;          /* non-blocking */
    int64_t deadline_ms; /* for the present request; see http_trust */
    char *buffer;
    const char *unread; /* in `buffer` */
    size_t unread_length;

    struct http_head head;
    struct http_framing body;
    bool awaits_continue;
    bool keep_alive;
    bool is_chunked; /* the reply */
};

/* Replies and returns true, or returns false with the error that is to be the reply. */
typedef bool http_handler(struct http_connection *connection, struct local_error *error);

/* Serves one request after another, and then closes the socket. */
void http_serve(int socket, http_handler *handler);

/* The client has shown a secret, so no timeout ends its connection any more. */
void http_trust(struct http_connection *connection);

/* Appends more of a body that is not complete yet. */
bool http_read(struct http_connection *connection, GString *content, struct local_error *error);

/* Takes bytes that came after the request, and returns how many. Never blocks. */
size_t http_take_unread(struct http_connection *connection, void *bytes, size_t room);

/* Sends bytes as they are. False if the client has left. */
bool http_send(struct http_connection *connection, const char *bytes, size_t length, int flags);

/* A reply is one of these three. The first takes the value over, and returns true. */
bool http_reply_json(struct http_connection *connection, unsigned status, json_t *value);
void http_reply_file(struct http_connection *connection, int fd, int64_t size);
void http_reply_stream(struct http_connection *connection, const char *type);

/* Sends a stream's next chunk, which must not be empty, and alters it. False if the client left. */
bool http_write_chunk(struct http_connection *connection, GString *chunk, bool is_last);

/* Listens on a free loopback port, and serves each connection on a thread of its own. */
bool http_start(http_handler *handler, struct local_error *error);
unsigned http_port(void);
