/*
 * One socket: socket_connect.c connects it, socket_stream.c moves its bytes, socket.c reads its
 * frames, and socket_write.c writes them.
 */
#pragma once

#include "miosafs/api/socket.h"
#include "miosafs/api/websocket.h"
#include "socket_context.h"

#include <netinet/tcp.h>

/* The peer is dead after this many unanswered probes or retransmissions. */
#define TCP_TRIES 3

enum socket_phase {
    SOCKET_CONNECTING,
    SOCKET_UPGRADED, /* a refusal may still follow, as a close code */
    SOCKET_OPEN,
    SOCKET_ENDED,
};

struct socket_connector {
    GUri *url;
    GUri *proxy; /* borrowed, or NULL */
    char *path;
    char *authorization;
    struct waiter budget_turn, handshake_turn;
    bool holds_budget, holds_handshake;
    struct timer handshake_timer;
    struct uv_getaddrinfo_s *lookup; /* its `data` is the socket; NULL once nobody waits */
    GQueue addresses;                /* still to try */
    int64_t started_at;
    bool request_sent;
};

/*
 * Writing to a peer that has closed draws a reset, which discards the output that it had yet to
 * deliver. So a paused socket reads on ("overdraws") before it writes, until all is drained or
 * SOCKET_OVERDRAFT_MAX is reached.
 */
struct socket_writer {
    GByteArray *input;
    size_t input_sent;
    uint64_t position; /* in the whole input, of the first unsent byte */
    GQueue resizes;
    GByteArray *frames; /* made, and not yet taken by the kernel */
    GBytes *pong;       /* that is due */
    bool ping_due, ping_unanswered, broken;
    bool owes_sent_event;
    size_t sent_since_pong;

    bool paused, reading, overdrawing, peer_finished;
    size_t overdraft, overdraft_checked;
    struct timer drain_timer, keepalive_timer;
};

struct api_socket {
    struct api *api;
    const struct api_socket_events *events; /* NULL once the owner has let go */
    void *context;
    enum socket_phase phase;
    unsigned serial;
    int64_t created_at;
    int close_code; /* the peer's; 0 without one */
    bool echoed_protocol;
    unsigned pongs;
    struct lws *wsi;
    struct timer step; /* work that must wait until libwebsockets has returned */

    struct websocket_reader reader;
    struct fault fault;
    struct api_socket_end end;

    struct socket_connector connector;
    struct socket_stream *stream; /* NULL before the upgrade and once the connection is dropped */
    struct socket_writer writer;
};

int socket_callback(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size);

/* `more` is empty, or begins with a space. */
void socket_trace(const struct api_socket *socket, const char *state, const char *more);

/* Ends it, with `socket->fault` if that is set. Safe anywhere; the owner hears of it later. */
void socket_end(struct api_socket *socket);
void socket_forget_connection(struct api_socket *socket);

/* Bytes have arrived; the connection has ended. */
void socket_receive(struct api_socket *socket, uint8_t *bytes, size_t size);
void socket_lose(struct api_socket *socket);

/* Call it at the upgrade. `early` is what came with that, and lasts until the loop goes on. */
bool socket_stream_start(struct api_socket *socket, uint8_t **early, size_t *early_size);
void socket_stream_watch(struct socket_stream *stream, bool reads, bool writes);
void socket_stream_destroy(struct socket_stream *stream);

/* False for an event of the library's that the stream needs to fail. */
bool socket_stream_allows(enum lws_callback_reasons reason);

/* What the kernel knows of the connection. */
struct tcp_info socket_stream_tcp_info(const struct socket_stream *stream);
size_t socket_stream_unread(const struct socket_stream *stream);

/* A count; 0 if it is full, and then the same bytes must come again; negative on failure. */
ssize_t socket_stream_write(const struct socket_stream *stream, const uint8_t *bytes, size_t size);

void connector_start(struct api_socket *socket, const struct api_session *session, bool use_key,
                     int cols, int rows);
bool connector_add_headers(struct api_socket *socket, unsigned char **at, size_t room);
void connector_failed(struct api_socket *socket, unsigned http_status, const char *reason);
void connector_finish(struct api_socket *socket);

void writer_start(struct api_socket *socket);
void writer_heard(struct api_socket *socket, size_t output_size, bool is_pong);
void writer_answer_ping(struct api_socket *socket, const void *bytes, size_t size);
void writer_resume(struct api_socket *socket);
void writer_send_close(struct api_socket *socket, int code);
void writer_finish(struct api_socket *socket);
