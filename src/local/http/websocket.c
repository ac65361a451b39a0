#include "miosafs/local/http/websocket.h"

#include "miosafs/local/limits.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_QUEUED_FRAMES 1024 /* pongs pile up for a client that pings and does not read */

bool http_offers_websocket(const struct http_head *head, const char *protocol) {
    return http_header_lists(head, "upgrade", "websocket") &&
           http_header_lists(head, "sec-websocket-version", "13") &&
           http_header_lists(head, "sec-websocket-protocol", protocol) &&
           http_header(head, "sec-websocket-key");
}

static ssize_t fail(wslay_event_context_ptr wslay, bool would_block) {
    wslay_event_set_error(wslay, would_block ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

/* Gives what came with the handshake, and then one read for each poll, so that a flood can wait. */
static ssize_t on_receive(wslay_event_context_ptr wslay, uint8_t *bytes, size_t room,
                          int flags G_GNUC_UNUSED, void *context) {
    struct http_websocket *websocket = context;
    size_t early = http_take_unread(websocket->connection, bytes, room);
    if (early > 0)
        return (ssize_t)early;
    if (!websocket->is_readable)
        return fail(wslay, true);
    websocket->is_readable = false;
    ssize_t length = recv(websocket->connection->socket, bytes, room, 0);
    return length > 0 ? length : fail(wslay, length < 0 && errno == EAGAIN);
}

static ssize_t on_send(wslay_event_context_ptr wslay, const uint8_t *bytes, size_t length,
                       int flags, void *context) {
    struct http_websocket *websocket = context;
    ssize_t sent =
        send(websocket->connection->socket, bytes, length, flags & WSLAY_MSG_MORE ? MSG_MORE : 0);
    return sent >= 0 ? sent : fail(wslay, errno == EAGAIN);
}

static void on_message(wslay_event_context_ptr wslay G_GNUC_UNUSED,
                       const struct wslay_event_on_msg_recv_arg *message, void *context) {
    struct http_websocket *websocket = context;
    if (!wslay_is_ctrl_frame(message->opcode) && message->msg_length > 0)
        websocket->on_message(websocket->context, message->opcode == WSLAY_TEXT_FRAME,
                              (const char *)message->msg, message->msg_length);
}

/* RFC 6455, section 4.2.2. */
static char *answer_key(const char *key) {
    g_autoptr(GChecksum) sha1 = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(sha1, (const guchar *)key, -1);
    g_checksum_update(sha1, (const guchar *)"258EAFA5-E914-47DA-95CA-C5AB0DC85B11", -1);
    guint8 digest[20];
    g_checksum_get_digest(sha1, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

void http_websocket_accept(struct http_websocket *websocket, const char *protocol) {
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = on_receive, .send_callback = on_send, .on_msg_recv_callback = on_message};
    if (wslay_event_context_server_init(&websocket->wslay, &callbacks, websocket) != 0)
        g_error("out of memory");
    wslay_event_config_set_max_recv_msg_length(websocket->wslay, MAX_MESSAGE_BYTES);
    g_autofree char *answer =
        answer_key(http_header(&websocket->connection->head, "sec-websocket-key"));
    g_autofree char *reply = g_strdup_printf(
        "HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: Upgrade\r\n"
        "sec-websocket-accept: %s\r\nsec-websocket-protocol: %s\r\n\r\n",
        answer, protocol);
    http_send(websocket->connection, reply, strlen(reply), 0);
}

short http_websocket_events(const struct http_websocket *websocket, bool wants_messages) {
    wslay_event_context_ptr wslay = websocket->wslay;
    bool writes = wslay_event_want_write(wslay);
    bool is_full = writes && wslay_event_get_queued_msg_count(wslay) >= MAX_QUEUED_FRAMES;
    bool reads = wants_messages && !is_full && wslay_event_want_read(wslay);
    return (short)((reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
}

bool http_websocket_advance(struct http_websocket *websocket, short events) {
    wslay_event_context_ptr wslay = websocket->wslay;
    websocket->is_readable = events & POLLIN;
    if (!websocket->is_readable && (events & (POLLERR | POLLHUP)))
        return false;
    return wslay_event_recv(wslay) == 0 && wslay_event_send(wslay) == 0 &&
           (wslay_event_want_read(wslay) || wslay_event_want_write(wslay));
}
