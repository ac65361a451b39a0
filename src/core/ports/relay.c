#include "ports_private.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#define READ_SIZE (64 * 1024)
/* After its end of file, only probes show that the client has gone altogether. */
#define CLIENT_CHECK_SEC 30

struct socket_relay {
    uv_poll_t poll; /* first, as closing it frees the whole */
    int fd, events;
    bool is_shut_down;
    struct connection *connection;
    struct waiter news, drained, closing;
    struct timer client_check;
};

static void finish(struct socket_relay *relay, bool is_clean) {
    waiter_leave(&relay->news);
    waiter_leave(&relay->drained);
    waiter_leave(&relay->closing);
    timer_stop(&relay->client_check);
    uv_close((uv_handle_t *)&relay->poll, (uv_close_cb)g_free);
    if (is_clean)
        close(relay->fd);
    else
        socket_reset(relay->fd);
    connection_abort(relay->connection);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct socket_relay *relay) {
    struct connection *connection = relay->connection;
    size_t waiting;
    connection_output(connection, &waiting);
    bool takes_input = !connection->input_has_ended && !connection_has_ended(connection);
    bool reads = takes_input && connection_has_room(connection);
    int events = (reads ? UV_READABLE : 0) | (waiting > 0 ? UV_WRITABLE : 0);
    if (takes_input && !reads && !relay->drained.list)
        waitlist_add(&connection->drained, &relay->drained);
    if (!relay->news.list)
        waitlist_add(&connection->news, &relay->news);
    if (events != relay->events)
        uv_poll_start(&relay->poll, relay->events = events, on_ready);
}

/* It may end the relay. */
static void pass_output(struct socket_relay *relay) {
    struct connection *connection = relay->connection;
    size_t waiting;
    const void *bytes = connection_output(connection, &waiting);
    ssize_t count = waiting > 0 ? send(relay->fd, bytes, waiting, MSG_NOSIGNAL) : 0;
    if (count < 0 && errno != EAGAIN) {
        finish(relay, false);
        return;
    }
    if (count > 0)
        connection_advance(connection, (size_t)count);
    bool is_flushed = count >= 0 && (size_t)count == waiting;
    if (is_flushed && connection->output_has_ended && !relay->is_shut_down)
        relay->is_shut_down = shutdown(relay->fd, SHUT_WR) == 0;
    if (!is_flushed || !connection_has_ended(connection)) {
        watch(relay);
        return;
    }
    if (connection->fault.code && !connection->output_has_ended)
        connection_report(connection->pass.sandbox, &connection->target, &connection->fault);
    finish(relay, connection->output_has_ended);
}

static void check_client(void *context) {
    struct socket_relay *relay = context;
    int code = 0;
    getsockopt(relay->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code)
        finish(relay, false);
    else
        timer_start(&relay->client_check, CLIENT_CHECK_SEC * 1000, check_client, relay);
}

static bool pass_input(struct socket_relay *relay) {
    char bytes[READ_SIZE];
    ssize_t count = read(relay->fd, bytes, sizeof bytes);
    if (count < 0)
        return errno == EAGAIN;
    /* What the server no longer takes is dropped, and its own end follows. */
    if (count > 0) {
        connection_write(relay->connection, bytes, (size_t)count, &(struct fault){0});
        return true;
    }
    connection_end_input(relay->connection);
    setsockopt(relay->fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){CLIENT_CHECK_SEC}, sizeof(int));
    setsockopt(relay->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    timer_start(&relay->client_check, CLIENT_CHECK_SEC * 1000, check_client, relay);
    return true;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct socket_relay *relay = (void *)poll;
    if (status < 0 || ((events & UV_READABLE) && !pass_input(relay)))
        finish(relay, false);
    else
        pass_output(relay);
}

static void on_news(struct waiter *news, const struct fault *unused G_GNUC_UNUSED) {
    struct socket_relay *relay = CONTAINER_OF(news, struct socket_relay, news);
    if (relay->events & UV_WRITABLE)
        watch(relay);
    else
        pass_output(relay);
}

static void on_drained(struct waiter *drained, const struct fault *unused G_GNUC_UNUSED) {
    watch(CONTAINER_OF(drained, struct socket_relay, drained));
}

/* A client that does not read must not hold up the end of the mount. */
static void on_closing(struct waiter *closing, const struct fault *unused G_GNUC_UNUSED) {
    finish(CONTAINER_OF(closing, struct socket_relay, closing), false);
}

void relay_start(int fd, struct connection *connection) {
    struct socket_relay *relay = g_new(struct socket_relay, 1);
    *relay = (struct socket_relay){.fd = fd,
                                   .connection = connection,
                                   .news.wake = on_news,
                                   .drained.wake = on_drained,
                                   .closing.wake = on_closing};
    uv_poll_init(uv_default_loop(), &relay->poll, fd);
    waitlist_add(&connection->pass.sandbox->account->state_changed, &relay->closing);
    pass_output(relay);
}
