#include "transport.h"

#include "miosafs/base/timer.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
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
    GHashTable *connections; /* by descriptor */
    int64_t doubted_before;
    X509_STORE *trust;
};

struct pooled_connection {
    int fd;
    int64_t made_at;
    int local_port; /* 0 until asked for */
    bool was_used;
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
    int fd;
    uv_fileno((uv_handle_t *)poll, &fd);
    /* After an error curl may still read the reply that came before it. */
    int all = CURL_CSELECT_IN | CURL_CSELECT_OUT;
    int ready = (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    if (status < 0) /* libuv has stopped the watch, but curl may need several turns. */
        uv_poll_start(poll, UV_READABLE | UV_WRITABLE, on_ready);
    drive(poll->data, fd, status < 0 ? all : ready);
}

static int on_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int wanted, void *context,
                     void *assigned) {
    struct transport *transport = context;
    uv_poll_t *watch = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)watch, (uv_close_cb)g_free);
        return 0;
    }
    if (!watch) {
        watch = g_new(uv_poll_t, 1);
        watch->data = transport;
        uv_poll_init_socket(uv_default_loop(), watch, fd);
        curl_multi_assign(transport->multi, fd, watch);
    }
    uv_poll_start(watch,
                  (wanted & CURL_POLL_IN ? UV_READABLE : 0) |
                      (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

static void on_curl_timeout(void *context) {
    drive(context, CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer_change(CURLM *multi G_GNUC_UNUSED, long delay_ms, void *context) {
    struct transport *transport = context;
    if (delay_ms < 0)
        timer_stop(&transport->curl_timer);
    else
        timer_start(&transport->curl_timer, delay_ms, on_curl_timeout, transport);
    return 0;
}

static int on_new_socket(void *context, curl_socket_t fd, curlsocktype purpose G_GNUC_UNUSED) {
    const struct transport *transport = context;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    struct pooled_connection connection = {fd, .made_at = clock_ms()};
    g_hash_table_insert(transport->connections, GINT_TO_POINTER(fd),
                        g_memdup2(&connection, sizeof connection));
    return CURL_SOCKOPT_OK;
}

static int close_socket(void *context, curl_socket_t fd) {
    const struct transport *transport = context;
    g_hash_table_remove(transport->connections, GINT_TO_POINTER(fd));
    return close(fd);
}

/* libcurl may use GnuTLS, or a fork or other version of OpenSSL, which it counts as OpenSSL. */
static bool is_our_openssl(const struct curl_tlssessioninfo *tls) {
    const char *version = curl_version_info(CURLVERSION_NOW)->ssl_version;
    return tls->backend == CURLSSLBACKEND_OPENSSL && version &&
           strstr(version, "OpenSSL/" G_STRINGIFY(OPENSSL_VERSION_MAJOR) ".");
}

/* Only a finished handshake shows them: curl 7 swaps the store after its callback for TLS. */
static void note_trust(const struct transfer *transfer) {
    const struct curl_tlssessioninfo *tls = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_TLS_SSL_PTR, &tls);
    if (transfer->transport->trust || !tls || !tls->internals || !is_our_openssl(tls))
        return;
    transfer->transport->trust = SSL_CTX_get_cert_store(SSL_get_SSL_CTX(tls->internals));
    X509_STORE_up_ref(transfer->transport->trust);
}

X509_STORE *transport_trust(const struct transport *transport) {
    return transport->trust;
}

static int local_port_of(int fd) {
    struct sockaddr_in6 address = {0}; /* IPv4 has its port in the same place */
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return ntohs(address.sin6_port);
}

/* curl names a connection that it is about to use only by its ports. NULL if there is none. */
static struct pooled_connection *find_connection(const struct transport *transport,
                                                 int local_port) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, transport->connections);
    for (void *value; local_port && g_hash_table_iter_next(&all, NULL, &value);) {
        struct pooled_connection *connection = value;
        if (!connection->local_port)
            connection->local_port = local_port_of(connection->fd);
        if (connection->local_port == local_port)
            return connection;
    }
    return NULL;
}

bool transfer_take_connection(struct transfer *transfer, int local_port) {
    struct pooled_connection *connection = find_connection(transfer->transport, local_port);
    if (!connection)
        return true;
    transfer->local_port = local_port;
    transfer->reuses_connection = connection->was_used;
    connection->was_used = true;
    /* A new one may have TLS tickets to read. On an idle one, input can only be a close. */
    return !transfer->reuses_connection ||
           (!transfer_is_in_doubt(transfer) &&
            poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, 0) <= 0);
}

void transport_doubt(struct transport *transport, int64_t made_before) {
    transport->doubted_before = MAX(transport->doubted_before, made_before);
}

bool transfer_is_in_doubt(const struct transfer *transfer) {
    const struct pooled_connection *connection =
        find_connection(transfer->transport, transfer->local_port);
    return connection && connection->made_at < transfer->transport->doubted_before;
}

bool transfer_is_unacknowledged(const struct transfer *transfer) {
    const struct pooled_connection *connection =
        find_connection(transfer->transport, transfer->local_port);
    struct tcp_info info = {0};
    if (connection && transfer->reuses_connection)
        getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_retransmits > 0;
}

struct transport *transport_create(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct transport *transport = g_new0(struct transport, 1);
    transport->connections = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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
    X509_STORE_free(transport->trust);
    g_hash_table_unref(transport->connections);
    timer_stop(&transport->curl_timer);
    timer_stop(&transport->admission_timer);
    g_free(transport);
    curl_global_cleanup();
}

static void admit(struct transport *transport, struct transfer *transfer) {
    transfer->easy = curl_easy_init();
    transfer->prepare(transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    curl_easy_setopt(transfer->easy, CURLOPT_SOCKOPTDATA, transport);
    curl_easy_setopt(transfer->easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(transfer->easy, CURLOPT_CLOSESOCKETDATA, transport);
    transfer->running = transfer->connecting = true;
    transport->connecting++;
    curl_multi_add_handle(transport->multi, transfer->easy);
}

static void admit_queued(void *context) {
    struct transport *transport = context;
    while (transport->connecting < CONNECTING_MAX && !waitlist_is_empty(&transport->queue)) {
        struct waiter *turn = g_queue_peek_head(&transport->queue.waiters);
        waiter_leave(turn);
        admit(transport, CONTAINER_OF(turn, struct transfer, turn));
    }
}

/* Through a timer, as curl refuses new transfers from inside its callbacks. */
static void admit_soon(struct transport *transport, int64_t delay_ms) {
    if (!waitlist_is_empty(&transport->queue) && !timer_is_running(&transport->admission_timer))
        timer_start(&transport->admission_timer, delay_ms, admit_queued, transport);
}

void transfer_start(struct transport *transport, struct transfer *transfer) {
    transfer->transport = transport;
    waitlist_add(&transport->queue, &transfer->turn);
    admit_soon(transport, 0);
}

static void end_connecting(struct transfer *transfer) {
    if (!transfer->connecting)
        return;
    transfer->connecting = false;
    transfer->transport->connecting--;
    /* Not 0: libuv would run a whole queue's timers without a turn for other work. */
    admit_soon(transfer->transport, 1);
}

void transfer_connected(struct transfer *transfer) {
    note_trust(transfer);
    end_connecting(transfer);
}

void transfer_resume(struct transfer *transfer) {
    /* What curl had held back is delivered now, and it tells of a failure in that only here. */
    CURLcode code = transfer->running ? curl_easy_pause(transfer->easy, CURLPAUSE_CONT) : CURLE_OK;
    if (code == CURLE_OK)
        return;
    transfer_stop(transfer);
    transfer->finished(transfer, code);
}

void transfer_stop(struct transfer *transfer) {
    waiter_leave(&transfer->turn);
    end_connecting(transfer);
    if (transfer->running)
        curl_multi_remove_handle(transfer->transport->multi, transfer->easy);
    transfer->running = false;
}
