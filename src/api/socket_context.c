#include "socket_context.h"

#include <errno.h>
#include <uv.h>

#define SHARED_BUFFER_SIZE 20480
/* Every terminal has one, though the library reads no frames. */
#define RECEIVE_SIZE 128
#define HANDSHAKES_MAX 4

struct socket_context {
    const struct api_config *config;
    X509_STORE *trust; /* for the vhost that is being made */
    struct lws_protocols protocols[2];
    struct lws_context *context;
    struct lws_vhost *plain, *direct, *proxied;
    int handshakes;
    struct waitlist queue;
    struct timer timer;
};

/* No hang-up policy: the library's own would cut a socket that a slow reader holds back. */
static const lws_retry_bo_t no_idle_policy;

static struct lws_context_creation_info settings(const struct socket_context *socket_context) {
    /* Later than our own deadline, which explains itself better. */
    unsigned timeout_s = (unsigned)(socket_context->config->timeout_ms / 1000 + 5);
    const char *ca_file = socket_context->config->ca_file;
    return (struct lws_context_creation_info){
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = socket_context->protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT |
                   LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN |
                   (ca_file ? LWS_SERVER_OPTION_DISABLE_OS_CA_CERTS : 0),
        .client_ssl_ca_filepath = ca_file,
        .http_proxy_address = "", /* or it would obey http_proxy */
        .pt_serv_buf_size = SHARED_BUFFER_SIZE,
        .max_http_header_data = SHARED_BUFFER_SIZE,
        .timeout_secs = timeout_s,
        .connect_timeout_secs = timeout_s,
    };
}

struct socket_context *socket_context_create(const struct api_config *config,
                                             lws_callback_function *callback, struct fault *fault) {
    struct socket_context *socket_context = g_new0(struct socket_context, 1);
    socket_context->config = config;
    socket_context->protocols[0] = (struct lws_protocols){
        .name = TERMINAL_PROTOCOL,
        .callback = callback,
        .rx_buffer_size = RECEIVE_SIZE,
        .tx_packet_size = SHARED_BUFFER_SIZE, /* or the upgrade would leave in such pieces */
    };
    lws_set_log_level(0, NULL); /* its messages can hold URLs, and so tokens */
    void *loop = uv_default_loop();
    struct lws_context_creation_info info = settings(socket_context);
    info.foreign_loops = &loop;
    info.user = socket_context;
    info.pcontext = &socket_context->context;
    socket_context->context = lws_create_context(&info);
    if (socket_context->context)
        return socket_context;
    g_free(socket_context);
    fault_set(fault, EIO, "install libwebsockets-evlib-uv", "libwebsockets cannot use libuv");
    return NULL;
}

void socket_context_set_trust(struct lws *wsi, SSL_CTX *tls) {
    const struct socket_context *socket_context = lws_context_user(lws_get_context(wsi));
    if (socket_context->trust)
        SSL_CTX_set1_cert_store(tls, socket_context->trust);
}

void socket_context_stop(struct socket_context *socket_context) {
    if (!socket_context)
        return;
    timer_stop(&socket_context->timer);
    lws_context_destroy(socket_context->context);
}

void socket_context_destroy(struct socket_context *socket_context) {
    if (!socket_context)
        return;
    /* On a loop that is not its own, the library needs telling twice. */
    if (socket_context->context)
        lws_context_destroy(socket_context->context);
    g_free(socket_context);
}

static void start_turns(void *context) {
    struct socket_context *socket_context = context;
    while (socket_context->handshakes < HANDSHAKES_MAX &&
           !waitlist_is_empty(&socket_context->queue)) {
        struct waiter *turn = g_queue_peek_head(&socket_context->queue.waiters);
        waiter_leave(turn);
        socket_context->handshakes++;
        turn->wake(turn, NULL);
    }
}

void socket_context_take_turn(struct socket_context *socket_context, struct waiter *turn) {
    waitlist_add(&socket_context->queue, turn);
    start_turns(socket_context);
}

void socket_context_end_turn(struct socket_context *socket_context) {
    socket_context->handshakes--;
    if (!waitlist_is_empty(&socket_context->queue) && !timer_is_running(&socket_context->timer))
        timer_start(&socket_context->timer, 1, start_turns, socket_context);
}

bool socket_context_route(struct socket_context *socket_context, X509_STORE *trust, GUri *proxy,
                          const char *proxy_address, struct lws_client_connect_info *info) {
    bool is_plain = !proxy && !(info->ssl_connection & LCCSCF_USE_SSL);
    struct lws_vhost **vhost = is_plain ? &socket_context->plain
                               : proxy  ? &socket_context->proxied
                                        : &socket_context->direct;
    if (!*vhost) {
        struct lws_context_creation_info vhost_info = settings(socket_context);
        vhost_info.vhost_name = is_plain ? "plain" : proxy ? "proxied" : "direct";
        if (is_plain) /* it need not load the trusted certificates */
            vhost_info.options &= ~(uint64_t)LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT;
        /* Parsing them a second time would stall the loop for 40 ms. */
        if ((socket_context->trust = trust)) {
            vhost_info.options |= LWS_SERVER_OPTION_DISABLE_OS_CA_CERTS;
            vhost_info.client_ssl_ca_filepath = NULL;
        }
        *vhost = lws_create_vhost(socket_context->context, &vhost_info);
    }
    info->context = socket_context->context;
    info->vhost = *vhost;
    info->retry_and_idle_policy = &no_idle_policy; /* a client inherits none from its vhost */
    if (!*vhost || !proxy)
        return *vhost != NULL;

    g_autoptr(GString) route = g_string_new(NULL);
    const char *password = g_uri_get_password(proxy);
    if (g_uri_get_user(proxy))
        g_string_printf(route, "%s:%s@", g_uri_get_user(proxy), password ? password : "");
    g_string_append_printf(route, strchr(proxy_address, ':') ? "[%s]:%d" : "%s:%d", proxy_address,
                           g_uri_get_port(proxy));
    return lws_set_proxy(*vhost, route->str) == 0;
}
