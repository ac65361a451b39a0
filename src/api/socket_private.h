/* One socket, in three parts: dial.c connects it, socket.c reads it, outflow.c writes it. */
#pragma once

#include "dialer.h"
#include "miosafs/api/socket.h"

enum socket_phase {
    SOCKET_DIALLING,
    SOCKET_UPGRADED, /* a refusal may still follow, as a close code */
    SOCKET_OPEN,
    SOCKET_ENDED,
};

struct dial {
    GUri *url;
    GUri *proxy; /* borrowed, or NULL */
    char *path;
    char *authorization;
    struct waiter budget_turn, handshake_turn;
    bool holds_budget, holds_handshake;
    struct timer handshake_timer;
    struct lookup *lookup;
    GQueue addresses; /* still to try */
    bool request_sent;
};

/*
 * Writing to a peer that has closed draws a reset, which discards the output that it had yet to
 * deliver. So a paused socket reads on ("overdraws") before it writes, until all is drained or
 * SOCKET_OVERDRAFT_MAX is reached.
 */
struct outflow {
    GByteArray *input;
    size_t input_sent;
    uint64_t position; /* in the whole input, of the first unsent byte */
    GQueue resizes;
    bool ping_due, ping_unanswered, broken;
    size_t sent_since_pong;

    bool paused, reading, overdrawing, peer_finished;
    size_t overdraft, overdraft_checked;
    struct timer pause_timer, drain_timer, keepalive_timer;
};

struct api_socket {
    struct api *api;
    const struct api_socket_events *events; /* NULL once the owner has let go */
    void *context;
    enum socket_phase phase;
    struct lws *wsi;
    struct uv_poll_s *poll; /* the library's watcher of `wsi`, once found */
    bool in_callback;
    struct timer step; /* work that must wait until libwebsockets has returned */

    GByteArray *text_frame;
    bool exited;
    struct fault fault;
    struct api_socket_end end;

    struct dial dial;
    struct outflow outflow;
};

int socket_callback(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size);

/* Ends it, with `socket->fault` if that is set. Safe anywhere; the owner hears of it later. */
void socket_end(struct api_socket *socket);
void socket_forget_connection(struct api_socket *socket);

/* Call it after anything that may change what libwebsockets polls for, which undoes it. */
void socket_guard_against_reset(struct api_socket *socket);

/* A pending error would make libuv give up on the bytes that came before it. */
void socket_clear_error(int fd);

void dial_start(struct api_socket *socket, const struct api_session *session, bool use_key,
                int cols, int rows);
bool dial_add_headers(struct api_socket *socket, unsigned char **at, size_t room);
void dial_failed(struct api_socket *socket, unsigned http_status, const char *reason);
void dial_finish(struct api_socket *socket);

void outflow_start(struct api_socket *socket);
void outflow_heard(struct api_socket *socket, size_t output_size, bool is_pong);
void outflow_writable(struct api_socket *socket);
void outflow_finish(struct api_socket *socket);
