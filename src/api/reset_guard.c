/*
 * After a TCP reset the kernel still has the bytes that came before it, often a shell's last
 * words and its status. But libuv then reports only the error, and libwebsockets closes without
 * reading. It has no hook for that, so this stands in for its poll callback.
 */
#include "socket_private.h"

#include <uv.h>

static uv_poll_cb library_callback;

void socket_clear_error(int fd) {
    int error;
    socklen_t size = sizeof error;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    int fd;
    if (status >= 0 || uv_fileno((uv_handle_t *)poll, &fd) != 0) {
        library_callback(poll, status, events);
        return;
    }
    socket_clear_error(fd); /* it now reads as those bytes, and then its end */
    uv_poll_start(poll, UV_READABLE, library_callback);
}

static void find_poll(uv_handle_t *handle, void *context) {
    struct api_socket *socket = context;
    int fd;
    if (uv_handle_get_type(handle) == UV_POLL && uv_fileno(handle, &fd) == 0 &&
        fd == lws_get_socket_fd(socket->wsi))
        socket->poll = (uv_poll_t *)handle;
}

void socket_guard_against_reset(struct api_socket *socket) {
    if (!socket->wsi || !socket->outflow.reading)
        return;
    if (!socket->poll)
        uv_walk(uv_default_loop(), find_poll, socket);
    if (socket->poll && socket->poll->poll_cb != on_poll) {
        library_callback = socket->poll->poll_cb;
        socket->poll->poll_cb = on_poll;
    }
}
