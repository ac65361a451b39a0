/* Joins each connection that a reverse's listener has accepted to that reverse's one target. */
#include "ports_private.h"
#include "reverse_private.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <uv.h>

/* A server whose queue is full gets this long. */
#define CONNECT_MS 5000
#define QUEUE_CHECK_MS 10

struct reverse_attempt {
    uv_work_t work;
    struct reverse *reverse;
    uint64_t listener_id;
    int fd, error;
    struct waiter closed;
};

static int connect_to(union socket_address address) {
    int fd, code = ETIMEDOUT;
    for (int ms = 0; (fd = socket_connect(&address)) < 0 && errno == EAGAIN && ms < CONNECT_MS;
         ms += QUEUE_CHECK_MS)
        g_usleep(QUEUE_CHECK_MS * G_TIME_SPAN_MILLISECOND);
    if (fd < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLOUT, 0}, 1, CONNECT_MS)) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (!code)
        return fd;
    close(fd);
    errno = code;
    return -1;
}

/* An abstract name has no permissions, so any user may have taken it. */
static int connect_to_path(const char *path) {
    union socket_address address;
    int fd = socket_at_path(path, &address) ? connect_to(address) : -1;
    if (fd < 0 || *path != '@' || socket_has_own_peer(fd, geteuid()))
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}

/* On the pool, since a path may lead to a slow disk, or into this very mount. */
static void connect_locally(uv_work_t *work) {
    struct reverse_attempt *attempt = work->data;
    const struct reverse_end *local = &attempt->reverse->local;
    attempt->fd = *local->path ? connect_to_path(local->path)
                               : connect_to(socket_loopback(AF_INET, (uint16_t)local->port));
    attempt->error = errno;
    if (attempt->fd < 0 && attempt->error == ECONNREFUSED && !*local->path)
        attempt->fd = connect_to(socket_loopback(AF_INET6, (uint16_t)local->port));
}

static bool has_its_listener(const struct reverse_attempt *attempt) {
    const struct reverse *reverse = attempt->reverse;
    return reverse->state == REVERSE_LISTENING && reverse->listener_id == attempt->listener_id;
}

/* With a fault, the guest may still hold that connection, and would give it to the next job. */
static void on_closed(struct waiter *closed, const struct fault *fault) {
    g_autofree struct reverse_attempt *attempt =
        CONTAINER_OF(closed, struct reverse_attempt, closed);
    struct reverse *reverse = attempt->reverse;
    reverse->connections--;
    if (fault && has_its_listener(attempt))
        reverse_restart(reverse, fault);
    reverse_connect_next(reverse);
    reverse_unref(reverse);
}

/* Once, or a guest's loop could push every other line out of `errors`. */
static void note_outcome(const struct reverse_attempt *attempt) {
    struct reverse *reverse = attempt->reverse;
    struct fault fault;
    fault_set(&fault, attempt->error, "start the server that it leads to, or unreverse it",
              "the guest's connections are reset, as this machine gave: %s",
              g_strerror(attempt->error));
    if (attempt->fd < 0 && !reverse->has_told_refusal)
        reverse_report(reverse, &fault);
    reverse->has_told_refusal = attempt->fd < 0;
}

static void on_connected_locally(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct reverse_attempt *attempt = work->data;
    struct reverse *reverse = reverse_ref(attempt->reverse);
    struct sandbox *sandbox = reverse->pass.sandbox;
    struct account *account = sandbox->account;
    struct connection *connection = NULL;
    struct fault fault = {0};
    int fd = attempt->fd;
    reverse->is_connecting = false;
    if (has_its_listener(attempt)) {
        note_outcome(attempt);
        connection = connection_open(
            sandbox, &(struct guest_socket){reverse->guest.port, .listener = attempt->listener_id},
            &fault);
    }
    if (!connection) {
        socket_reset(fd);
        on_closed(&attempt->closed, &fault);
    } else {
        waitlist_add(&connection->closed, &attempt->closed);
        if (fd >= 0)
            relay_start(fd, connection);
        else
            connection_abort(connection);
    }
    reverse_connect_next(reverse);
    reverse_unref(reverse);
    account_release(account);
}

void reverse_connect_next(struct reverse *reverse) {
    assert(reverse->accepted == 0 || reverse->state == REVERSE_LISTENING);
    if (reverse->accepted == 0 || reverse->is_connecting ||
        reverse->connections == REVERSE_CONNECTIONS_MAX)
        return;
    reverse->accepted--;
    reverse->connections++;
    reverse->is_connecting = true;
    struct reverse_attempt *attempt = g_new(struct reverse_attempt, 1);
    *attempt = (struct reverse_attempt){.work.data = attempt,
                                        .reverse = reverse_ref(reverse),
                                        .listener_id = reverse->listener_id,
                                        .closed.wake = on_closed};
    account_hold(reverse->pass.sandbox->account);
    uv_queue_work(uv_default_loop(), &attempt->work, connect_locally, on_connected_locally);
}
