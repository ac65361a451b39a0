/*
 * The bytes of an upgraded connection. This is the only file that reaches under libwebsockets.
 *
 * The library parses a client's frames a byte at a time, which held downloads to a sixth of their
 * rate, and after a reset it drops what arrived before. Its raw mode would deliver in bulk, but in
 * 4.1 that fails with TLS. So the library only connects, does the handshakes and frees the
 * connection. In between it is paused for good, and this file reads and writes.
 *
 * No documentation promises the following, so meson.build limits the versions:
 *  - lws_http_client_read() shows the bytes that came with the upgrade, and does no more if the
 *    callback that it makes fails.
 *  - After lws_rx_flow_control(), the library neither reads nor writes until it closes.
 *  - lws_get_ssl() is an OpenSSL session, of the same OpenSSL as ours, and we may drive it.
 */
#include "socket_private.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

/* Then other work gets a turn. */
#define READ_SIZE (64 * 1024)
#define TLS_RECORD_MAX (16 * 1024)

struct socket_stream {
    uv_poll_t poll; /* first, as closing it frees the whole */
    int fd; /* a duplicate of the library's, as libuv lets only one handle watch a descriptor */
    int events;
    SSL *tls; /* the library's own, or NULL */
};

static uint8_t buffer[READ_SIZE];

/* A count; 0 to wait; negative at the end. */
static ssize_t outcome_of(const struct socket_stream *stream, ssize_t count) {
    if (count > 0)
        return count;
    if (!stream->tls)
        return count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    int error = SSL_get_error(stream->tls, (int)count);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

/* Only whole records are read, as no poll would tell of the rest of one. */
static void read_some(struct api_socket *socket) {
    const struct socket_stream *stream = socket->stream;
    size_t size = 0;
    ssize_t count;
    ERR_clear_error();
    do {
        count =
            outcome_of(stream, stream->tls ? SSL_read(stream->tls, buffer + size, TLS_RECORD_MAX)
                                           : read(stream->fd, buffer, READ_SIZE));
        size += (size_t)MAX(count, 0);
    } while (stream->tls && count >= 1024 && size + TLS_RECORD_MAX <= READ_SIZE);
    socket_receive(socket, buffer, size);
    if (count < 0)
        socket_lose(socket);
}

/* After an error libuv has stopped, and the bytes that came before it can still be read. */
static void on_ready(uv_poll_t *poll, int status, int events) {
    struct api_socket *socket = poll->data;
    if (status < 0) {
        socket->stream->events = 0;
        socket->writer.peer_finished = true;
    }
    if (status < 0 || events & UV_READABLE)
        read_some(socket);
    writer_resume(socket);
}

static void set_option(int fd, int level, int name, int64_t value) {
    setsockopt(fd, level, name, &(int){(int)MAX(value, 1)}, sizeof(int));
}

static void enable_keepalive(int fd, int64_t keepalive_ms) {
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_ms / 1000 + 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_ms / 4000);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, TCP_TRIES);
}

bool socket_stream_allows(enum lws_callback_reasons reason) {
    return reason != LWS_CALLBACK_RECEIVE_CLIENT_HTTP_READ;
}

bool socket_stream_start(struct api_socket *socket, uint8_t **early, size_t *early_size) {
    char *bytes = (char *)buffer;
    int size = READ_SIZE;
    lws_http_client_read(socket->wsi, &bytes, &size);
    *early = memmove(buffer, bytes, *early_size = (size_t)MAX(size, 0));
    lws_rx_flow_control(socket->wsi, 0);
    int fd = fcntl(lws_get_socket_fd(socket->wsi), F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return false;
    enable_keepalive(fd, socket->api->config.keepalive_ms);
    struct socket_stream *stream = socket->stream = g_new(struct socket_stream, 1);
    *stream = (struct socket_stream){.fd = fd, .tls = lws_get_ssl(socket->wsi)};
    if (stream->tls)
        SSL_set_mode(stream->tls, SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
    uv_poll_init_socket(uv_default_loop(), &stream->poll, fd);
    stream->poll.data = socket;
    return true;
}

void socket_stream_watch(struct socket_stream *stream, bool reads, bool writes) {
    int events = (reads ? UV_READABLE : 0) | (writes ? UV_WRITABLE : 0);
    if (events != stream->events)
        uv_poll_start(&stream->poll, stream->events = events, on_ready);
}

ssize_t socket_stream_write(const struct socket_stream *stream, const uint8_t *bytes, size_t size) {
    ERR_clear_error();
    return outcome_of(stream, stream->tls ? SSL_write(stream->tls, bytes, (int)size)
                                          : send(stream->fd, bytes, size, MSG_NOSIGNAL));
}

struct tcp_info socket_stream_tcp_info(const struct socket_stream *stream) {
    struct tcp_info info = {0};
    getsockopt(stream->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

size_t socket_stream_unread(const struct socket_stream *stream) {
    int size = 0;
    ioctl(stream->fd, FIONREAD, &size);
    return (size_t)size;
}

void socket_stream_destroy(struct socket_stream *stream) {
    uv_close((uv_handle_t *)&stream->poll, (uv_close_cb)g_free);
    close(stream->fd);
}
