#include "transport.h"

#include "miosafs/base/timer.h"

#include <uv.h>

/*
 * TLS handshakes run on the loop, so only a few start at once. Connections are not capped: a
 * sick sandbox's calls, or long commands, would use them all up.
 */
#define CONNECTING_MAX 4
#define IDLE_CONNECTIONS_MAX 16L

struct transport {
    CURLM *multi;
    struct timer curl_timer, admission_timer;
    struct waitlist queue;
    int connecting;
};

struct watch {
    uv_poll_t poll;
    struct transport *transport;
    curl_socket_t fd;
};

static void drive(struct transport *transport, curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(transport->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        struct transfer *transfer;
        CURLcode code = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_stop(transfer);
        transfer->finished(transfer, code);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    /* After an error curl may still read the reply that came before it. */
    int all = CURL_CSELECT_IN | CURL_CSELECT_OUT;
    int ready = (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    if (status < 0) /* libuv has stopped the watch, but curl may need several turns. */
        uv_poll_start(poll, UV_READABLE | UV_WRITABLE, on_ready);
    drive(watch->transport, watch->fd, status < 0 ? all : ready);
}

static void free_watch(uv_handle_t *handle) {
    g_free(CONTAINER_OF(handle, struct watch, poll));
}

static int on_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *assigned) {
    (void)easy;
    struct transport *transport = context;
    struct watch *watch = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_watch);
        return 0;
    }
    if (!watch) {
        watch = g_new(struct watch, 1);
        *watch = (struct watch){.transport = transport, .fd = fd};
        uv_poll_init_socket(uv_default_loop(), &watch->poll, fd);
        curl_multi_assign(transport->multi, fd, watch);
    }
    uv_poll_start(&watch->poll,
                  (wanted & CURL_POLL_IN ? UV_READABLE : 0) |
                      (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

static void on_curl_timeout(void *context) {
    drive(context, CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer_change(CURLM *multi, long delay_ms, void *context) {
    (void)multi;
    struct transport *transport = context;
    if (delay_ms < 0)
        timer_stop(&transport->curl_timer);
    else
        timer_start(&transport->curl_timer, delay_ms, on_curl_timeout, transport);
    return 0;
}

struct transport *transport_create(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct transport *transport = g_new0(struct transport, 1);
    transport->multi = curl_multi_init();
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS_MAX);
    return transport;
}

void transport_destroy(struct transport *transport) {
    curl_multi_cleanup(transport->multi);
    timer_stop(&transport->curl_timer);
    timer_stop(&transport->admission_timer);
    g_free(transport);
    curl_global_cleanup();
}

static void admit_queued(void *context) {
    struct transport *transport = context;
    while (transport->connecting < CONNECTING_MAX && !waitlist_is_empty(&transport->queue)) {
        struct waiter *turn = g_queue_peek_head(&transport->queue.waiters);
        struct transfer *transfer = CONTAINER_OF(turn, struct transfer, turn);
        waiter_leave(turn);
        transfer->running = transfer->connecting = true;
        transport->connecting++;
        curl_multi_add_handle(transport->multi, transfer->easy);
    }
}

/* Through a timer, as curl refuses new transfers from inside its callbacks. */
static void admit_soon(struct transport *transport, int64_t delay_ms) {
    if (!waitlist_is_empty(&transport->queue) && !timer_is_running(&transport->admission_timer))
        timer_start(&transport->admission_timer, delay_ms, admit_queued, transport);
}

void transfer_start(struct transport *transport, struct transfer *transfer) {
    transfer->transport = transport;
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    waitlist_add(&transport->queue, &transfer->turn);
    admit_soon(transport, 0);
}

void transfer_connected(struct transfer *transfer) {
    if (!transfer->connecting)
        return;
    transfer->connecting = false;
    transfer->transport->connecting--;
    /* Not 0: libuv would run a whole queue's timers without a turn for other work. */
    admit_soon(transfer->transport, 1);
}

void transfer_stop(struct transfer *transfer) {
    waiter_leave(&transfer->turn);
    transfer_connected(transfer);
    if (transfer->running)
        curl_multi_remove_handle(transfer->transport->multi, transfer->easy);
    transfer->running = false;
}
