/*
 * The bytes of an upgraded connection. libwebsockets holds it and its TLS session until the end,
 * but is paused for good: it would parse slowly, and after a reset would drop what came before it.
 */
#include "socket_private.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <unistd.h>
#include <uv.h>

/* Then other work gets a turn. */
#define READ_SIZE (64 * 1024)
#define TLS_RECORD_MAX (16 * 1024)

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
    const struct socket_stream *stream = &socket->stream;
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
        socket->stream.events = 0;
        socket->writer.peer_finished = true;
    }
    if (status < 0 || events & UV_READABLE)
        read_some(socket);
    writer_resume(socket);
}

bool socket_stream_start(struct api_socket *socket, uint8_t **early, size_t *early_size) {
    struct socket_stream *stream = &socket->stream;
    /* This shows what came with the upgrade. Its callback refuses, so that it does no more. */
    char *bytes = (char *)buffer;
    int size = READ_SIZE;
    lws_http_client_read(socket->wsi, &bytes, &size);
    *early = memmove(buffer, bytes, *early_size = (size_t)MAX(size, 0));
    lws_rx_flow_control(socket->wsi, 0);
    /* libuv lets only one watch a descriptor. */
    stream->fd = fcntl(lws_get_socket_fd(socket->wsi), F_DUPFD_CLOEXEC, 0);
    if (stream->fd < 0)
        return false;
    stream->tls = lws_get_ssl(socket->wsi);
    if (stream->tls)
        SSL_set_mode(stream->tls, SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
    stream->poll = g_new(uv_poll_t, 1);
    uv_poll_init_socket(uv_default_loop(), stream->poll, stream->fd);
    stream->poll->data = socket;
    return true;
}

void socket_stream_watch(struct socket_stream *stream, bool reads, bool writes) {
    int events = (reads ? UV_READABLE : 0) | (writes ? UV_WRITABLE : 0);
    if (events != stream->events)
        uv_poll_start(stream->poll, stream->events = events, on_ready);
}

ssize_t socket_stream_write(const struct socket_stream *stream, const uint8_t *bytes, size_t size) {
    ERR_clear_error();
    return outcome_of(stream, stream->tls ? SSL_write(stream->tls, bytes, (int)size)
                                          : send(stream->fd, bytes, size, MSG_NOSIGNAL));
}

static void free_poll(uv_handle_t *poll) {
    g_free(poll);
}

void socket_stream_finish(struct socket_stream *stream) {
    if (!stream->poll)
        return;
    uv_close((uv_handle_t *)stream->poll, free_poll);
    close(stream->fd);
    *stream = (struct socket_stream){0};
}
