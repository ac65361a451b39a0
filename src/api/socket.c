/* What arrives on a terminal's socket, and how the socket ends. */
#include "miosafs/api/decode.h"
#include "socket_private.h"

#include <errno.h>

/* How long a silent server that ignores pings has to refuse, before it counts as connected. */
#define REFUSAL_GRACE_MS 500
/* Closing a thousand at once must leave the loop time for other work. */
#define CLOSE_PACE_US 300

static const struct close_meaning {
    int code;
    int error;
    const char *cause, *cure;
} close_meanings[] = {
    {4001, EACCES, "the service refused the terminal's credential", "check the key"},
    {4003, EACCES, "the key may not open terminals", "use a key with the sandboxes:exec scope"},
    {4004, ENOENT, "no such sandbox", "list the mount to see what exists"},
    {4008, EIO, "the terminal reached the service's time limit", "start a new one"},
    {4009, EHOSTDOWN, "the sandbox is not running: it was told to stop, or its timeout passed",
     "write `resume` to its ctl, and `extend SECONDS` for more time"},
    {4013, EDQUOT, "the organization has too many terminals", "close some"},
    {0, EIO, "the service closed the terminal", "start a new one"},
};

void socket_forget_connection(struct api_socket *socket) {
    g_clear_pointer(&socket->stream, socket_stream_destroy);
    if (socket->wsi)
        lws_set_opaque_user_data(g_steal_pointer(&socket->wsi), NULL);
}

/* 0 for none: a lost connection gets no close. */
static int own_close_code(const struct api_socket *socket) {
    if (socket->close_code)
        return socket->close_code;
    if (socket->reader.violation)
        return socket->reader.violation;
    return socket->fault.code ? 0 : WEBSOCKET_NORMAL;
}

/* Not inside a callback of libwebsockets, which would use the connection after freeing it. */
static void drop_connection(struct api_socket *socket) {
    struct lws *wsi = socket->wsi;
    int code = own_close_code(socket);
    if (socket->stream && code)
        writer_send_close(socket, code);
    socket_forget_connection(socket);
    if (wsi)
        lws_set_timeout(wsi, PENDING_TIMEOUT_CLOSE_SEND, LWS_TO_KILL_SYNC);
}

static void conclude(void *context) {
    struct api_socket *socket = context;
    drop_connection(socket);
    writer_finish(socket);
    if (socket->events) {
        socket->end.fault = socket->fault.code ? &socket->fault : NULL;
        socket->events->ended(socket->context, &socket->end);
        return;
    }
    websocket_reader_finish(&socket->reader);
    g_free(socket);
}

void socket_trace(const struct api_socket *socket, const char *state, const char *more) {
    trace("socket id=%u state=%s ms=%" G_GINT64_FORMAT "%s", socket->serial, state,
          clock_ms() - socket->created_at, more);
}

void socket_end(struct api_socket *socket) {
    char more[64];
    g_snprintf(more, sizeof more, " close_code=%d error=%s", socket->close_code,
               trace_errno(socket->fault.code));
    if (socket->phase != SOCKET_ENDED)
        socket_trace(socket, "ended", more);
    socket->phase = SOCKET_ENDED;
    if (socket->stream)
        socket_stream_watch(socket->stream, false, false);
    connector_finish(socket);
    timer_start(&socket->step, 0, conclude, socket);
}

void api_socket_close(struct api_socket *socket) {
    if (!socket)
        return;
    socket->events = NULL;
    socket_end(socket);
    struct api *api = socket->api;
    int64_t now_us = g_get_monotonic_time();
    api->next_close_us = MAX(api->next_close_us + CLOSE_PACE_US, now_us);
    timer_start(&socket->step, (api->next_close_us - now_us) / 1000, conclude, socket);
}

struct api_socket *api_socket_open(struct api *api, const struct api_session *session, bool use_key,
                                   int cols, int rows, const struct api_socket_events *events,
                                   void *context) {
    struct api_socket *socket = g_new0(struct api_socket, 1);
    socket->api = api;
    socket->serial = ++api->last_serial;
    socket->created_at = clock_ms();
    socket_trace(socket, "connecting", "");
    socket->events = events;
    socket->context = context;
    connector_start(socket, session, use_key, cols, rows);
    return socket;
}

struct api_socket_traits api_socket_traits(const struct api_socket *socket) {
    return (struct api_socket_traits){socket->echoed_protocol, socket->pongs, socket->close_code};
}

int64_t api_socket_silence_ms(const struct api_socket *socket) {
    if (!socket->stream || socket_stream_unread(socket->stream) > 0)
        return 0;
    return socket_stream_tcp_info(socket->stream).tcpi_last_data_recv;
}

static void confirm_open(void *context) {
    struct api_socket *socket = context;
    if (socket->phase != SOCKET_UPGRADED)
        return;
    timer_stop(&socket->step);
    socket->phase = SOCKET_OPEN;
    socket_trace(socket, "open", "");
    socket->events->opened(socket->context);
}

static void on_upgraded(struct api_socket *socket) {
    uint8_t *early;
    size_t early_size;
    connector_finish(socket);
    socket->phase = SOCKET_UPGRADED;
    socket_trace(socket, "upgraded", "");
    if (!socket_stream_start(socket, &early, &early_size)) {
        if (!fault_set_if_out_of_descriptors(&socket->fault))
            socket_lose(socket);
        socket_end(socket);
        return;
    }
    timer_start(&socket->step, REFUSAL_GRACE_MS, confirm_open, socket);
    writer_start(socket);
    socket_receive(socket, early, early_size);
    writer_resume(socket);
}

static void on_violation(struct api_socket *socket, int code) {
    fault_set(&socket->fault, EIO, "check any proxy, and start a new terminal",
              "the terminal's connection was lost: its server broke the WebSocket protocol "
              "(close code %d)",
              code);
    socket_end(socket);
}

static void on_close_frame(struct api_socket *socket, int code) {
    socket->close_code = code;
    if (code != WEBSOCKET_NORMAL && code != WEBSOCKET_NO_CODE) {
        const struct close_meaning *meaning = close_meanings;
        while (meaning->code && meaning->code != code)
            meaning++;
        fault_set(&socket->fault, meaning->error, meaning->cure, "%s (close code %d)",
                  meaning->cause, code);
        socket->end.credential_refused = code == 4001 || code == 4003;
    }
    socket_end(socket);
}

static void take_piece(struct api_socket *socket, struct websocket_piece piece) {
    writer_heard(socket, piece.kind == WEBSOCKET_BINARY ? piece.size : 0,
                 piece.kind == WEBSOCKET_PONG);
    socket->pongs += piece.kind == WEBSOCKET_PONG;
    bool has_exited = piece.kind == WEBSOCKET_TEXT && piece.size > 0 &&
                      decode_exit_frame((const char *)piece.bytes, piece.size, &socket->end.exit);
    if (has_exited || piece.kind == WEBSOCKET_BINARY || piece.kind == WEBSOCKET_PONG)
        confirm_open(socket);
    if (socket->phase == SOCKET_ENDED)
        return;
    if (piece.kind == WEBSOCKET_BINARY)
        socket->events->received(socket->context, piece.bytes, piece.size);
    else if (piece.kind == WEBSOCKET_PING)
        writer_answer_ping(socket, piece.bytes, piece.size);
    else if (piece.kind == WEBSOCKET_CLOSE)
        on_close_frame(socket, piece.close_code);
    else if (piece.kind == WEBSOCKET_MALFORMED)
        on_violation(socket, piece.close_code);
    else if (has_exited)
        socket_end(socket);
}

void socket_receive(struct api_socket *socket, uint8_t *bytes, size_t size) {
    for (struct websocket_piece piece;
         socket->phase != SOCKET_ENDED &&
         (piece = websocket_read(&socket->reader, &bytes, &size)).kind != WEBSOCKET_NOTHING;)
        take_piece(socket, piece);
}

void socket_lose(struct api_socket *socket) {
    if (socket->phase == SOCKET_ENDED)
        return;
    fault_set(&socket->fault, EIO, "start a new terminal", "the terminal's connection was lost");
    socket_end(socket);
}

static void on_connection_gone(struct api_socket *socket) {
    if (socket->phase == SOCKET_CONNECTING) {
        connector_failed(socket, 0, NULL);
        return;
    }
    socket_forget_connection(socket);
    socket_lose(socket);
}

static bool dispatch(struct api_socket *socket, enum lws_callback_reasons reason, void *in,
                     size_t size) {
    switch (reason) {
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        return connector_add_headers(socket, in, size);
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        connector_failed(socket, lws_http_client_http_response(socket->wsi), in);
        break;
    case LWS_CALLBACK_CLIENT_FILTER_PRE_ESTABLISH:
        socket->echoed_protocol = lws_hdr_total_length(socket->wsi, WSI_TOKEN_PROTOCOL) > 0;
        break;
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
        on_upgraded(socket);
        break;
    default:
        return socket_stream_allows(reason);
    }
    return true;
}

int socket_callback(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size) {
    if (reason == LWS_CALLBACK_OPENSSL_LOAD_EXTRA_CLIENT_VERIFY_CERTS) {
        socket_context_set_trust(wsi, user);
        return 0;
    }
    struct api_socket *socket = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!socket)
        return 0;
    socket->wsi = wsi; /* the first events come before lws_client_connect_via_info returns */
    if (reason == LWS_CALLBACK_CLIENT_CLOSED || reason == LWS_CALLBACK_WSI_DESTROY ||
        (reason == LWS_CALLBACK_CLIENT_CONNECTION_ERROR && socket->phase != SOCKET_CONNECTING)) {
        on_connection_gone(socket);
        return 0;
    }
    return socket->phase == SOCKET_ENDED || dispatch(socket, reason, in, size) ? 0 : -1;
}
