/* What arrives on a terminal's socket, and how the socket ends. */
#include "miosafs/api/decode.h"
#include "socket_private.h"

#include <errno.h>

#define TEXT_FRAME_MAX 4096
/* How long a silent server that ignores pings has to refuse, before it counts as connected. */
#define REFUSAL_GRACE_MS 500

static const struct close_meaning {
    int code;
    int error;
    const char *cause, *cure;
} close_meanings[] = {
    {4001, EACCES, "the service refused the terminal's credential", "check the key"},
    {4003, EACCES, "the key may not open terminals", "use a key with the sandboxes:exec scope"},
    {4004, ENOENT, "no such sandbox", "list the mount to see what exists"},
    {4008, EIO, "the terminal reached the service's time limit", "start a new one"},
    {4009, EHOSTDOWN, "the sandbox is not running", "write `resume` to its ctl"},
    {4013, EDQUOT, "the organization has too many terminals", "close some"},
    {0, EIO, "the service closed the terminal", "start a new one"},
};

void socket_forget_connection(struct api_socket *socket) {
    if (socket->wsi)
        lws_set_opaque_user_data(g_steal_pointer(&socket->wsi), NULL);
}

/* Only outside libwebsockets' callbacks: inside one it would use the connection after freeing it.
 */
static void drop_connection(struct api_socket *socket) {
    struct lws *wsi = socket->wsi;
    socket_forget_connection(socket);
    if (!wsi)
        return;
    /* With a reason the library says goodbye and awaits the answer, for 5 s at most. */
    if (socket->outflow.input && !socket->fault.code) {
        lws_rx_flow_control(wsi, 1);
        lws_close_reason(wsi, LWS_CLOSE_STATUS_NORMAL, NULL, 0);
    }
    lws_set_timeout(wsi, PENDING_TIMEOUT_CLOSE_SEND, LWS_TO_KILL_SYNC);
}

static void conclude(void *context) {
    struct api_socket *socket = context;
    drop_connection(socket);
    outflow_finish(socket);
    if (socket->events) {
        socket->end.fault = socket->fault.code ? &socket->fault : NULL;
        socket->events->ended(socket->context, &socket->end);
        return;
    }
    g_byte_array_unref(socket->text_frame);
    g_free(socket);
}

void socket_end(struct api_socket *socket) {
    socket->phase = SOCKET_ENDED;
    dial_finish(socket);
    timer_start(&socket->step, 0, conclude, socket);
}

void api_socket_close(struct api_socket *socket) {
    if (!socket)
        return;
    socket->events = NULL;
    socket_end(socket);
}

struct api_socket *api_socket_open(struct api *api, const struct api_session *session, bool use_key,
                                   int cols, int rows, const struct api_socket_events *events,
                                   void *context) {
    struct api_socket *socket = g_new0(struct api_socket, 1);
    socket->api = api;
    socket->events = events;
    socket->context = context;
    socket->text_frame = g_byte_array_new();
    dial_start(socket, session, use_key, cols, rows);
    return socket;
}

static void confirm_open(void *context) {
    struct api_socket *socket = context;
    if (socket->phase != SOCKET_UPGRADED)
        return;
    timer_stop(&socket->step);
    socket->phase = SOCKET_OPEN;
    socket->events->opened(socket->context);
}

static void on_upgraded(struct api_socket *socket) {
    dial_finish(socket);
    socket->phase = SOCKET_UPGRADED;
    timer_start(&socket->step, REFUSAL_GRACE_MS, confirm_open, socket);
    outflow_start(socket);
}

static void on_text(struct api_socket *socket, const void *bytes, size_t size) {
    GByteArray *frame = socket->text_frame;
    g_byte_array_append(frame, bytes, (guint)MIN(size, TEXT_FRAME_MAX - frame->len));
    if (!lws_is_final_fragment(socket->wsi))
        return;
    socket->exited = decode_exit_frame((const char *)frame->data, frame->len, &socket->end.exit);
    g_byte_array_set_size(frame, 0);
    if (!socket->exited)
        return;
    confirm_open(socket);
    socket_end(socket);
}

static void on_frame(struct api_socket *socket, const void *bytes, size_t size) {
    bool is_output = lws_frame_is_binary(socket->wsi);
    outflow_heard(socket, is_output ? size : 0, false);
    if (!is_output) {
        on_text(socket, bytes, size);
        return;
    }
    confirm_open(socket);
    if (socket->phase == SOCKET_OPEN && size > 0)
        socket->events->received(socket->context, bytes, size);
}

static void on_close_frame(struct api_socket *socket, const unsigned char *payload, size_t size) {
    int code = size >= 2 ? payload[0] << 8 | payload[1] : LWS_CLOSE_STATUS_NO_STATUS;
    if (code != LWS_CLOSE_STATUS_NORMAL && code != LWS_CLOSE_STATUS_NO_STATUS) {
        const struct close_meaning *meaning = close_meanings;
        while (meaning->code && meaning->code != code)
            meaning++;
        fault_set(&socket->fault, meaning->error, meaning->cure, "%s (close code %d)",
                  meaning->cause, code);
        socket->end.credential_refused = code == 4001 || code == 4003;
    }
    socket_forget_connection(socket); /* the library answers the close and ends it */
    socket_end(socket);
}

static void on_connection_gone(struct api_socket *socket) {
    if (socket->phase == SOCKET_DIALLING) {
        dial_failed(socket, 0, NULL);
        return;
    }
    socket_forget_connection(socket);
    if (socket->phase == SOCKET_ENDED)
        return;
    fault_set(&socket->fault, EIO, "start a new terminal", "the terminal's connection was lost");
    socket_end(socket);
}

static bool dispatch(struct api_socket *socket, enum lws_callback_reasons reason, void *in,
                     size_t size) {
    switch (reason) {
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        return dial_add_headers(socket, in, size);
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        dial_failed(socket, lws_http_client_http_response(socket->wsi), in);
        break;
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
        on_upgraded(socket);
        break;
    case LWS_CALLBACK_CLIENT_RECEIVE:
        on_frame(socket, in, size);
        break;
    case LWS_CALLBACK_CLIENT_RECEIVE_PONG:
        outflow_heard(socket, 0, true);
        confirm_open(socket);
        break;
    case LWS_CALLBACK_CLIENT_WRITEABLE:
        outflow_writable(socket);
        break;
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        on_close_frame(socket, in, size);
        break;
    default:
        break;
    }
    return true;
}

int socket_callback(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size) {
    (void)user;
    struct api_socket *socket = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!socket)
        return 0;
    socket->wsi = wsi; /* the first events come before lws_client_connect_via_info returns */
    if (reason == LWS_CALLBACK_CLIENT_CLOSED || reason == LWS_CALLBACK_WSI_DESTROY ||
        (reason == LWS_CALLBACK_CLIENT_CONNECTION_ERROR && socket->phase != SOCKET_DIALLING)) {
        on_connection_gone(socket);
        return 0;
    }
    if (socket->phase == SOCKET_ENDED)
        return 0;
    bool was_in_callback = socket->in_callback;
    socket->in_callback = true;
    bool keep = dispatch(socket, reason, in, size);
    socket->in_callback = was_in_callback;
    socket_guard_against_reset(socket);
    return keep ? 0 : -1;
}
