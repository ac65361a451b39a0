#include "dialer.h"

#include <errno.h>
#include <uv.h>

#define SHARED_BUFFER_SIZE 20480
/* Every terminal has one, idle or not. A turn of the loop reads that much, or one TLS record. */
#define TLS_RECEIVE_SIZE 8192
#define PLAIN_RECEIVE_SIZE 16384
#define HANDSHAKES_MAX 4

struct dialer {
    const struct api_config *config;
    struct lws_protocols protocols[2], plain_protocols[2];
    struct lws_context *context;
    struct lws_vhost *plain, *direct, *proxied;
    int handshakes;
    struct waitlist queue;
    struct timer timer;
};

/* No hang-up policy: the library's own would cut a socket that a slow reader holds back. */
static const lws_retry_bo_t no_idle_policy;

static struct lws_context_creation_info settings(const struct dialer *dialer) {
    /* Later than our own deadline, which explains itself better. */
    unsigned timeout_s = (unsigned)(dialer->config->timeout_ms / 1000 + 5);
    const char *ca_file = dialer->config->ca_file;
    return (struct lws_context_creation_info){
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = dialer->protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT |
                   LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN |
                   (ca_file ? LWS_SERVER_OPTION_DISABLE_OS_CA_CERTS : 0),
        .client_ssl_ca_filepath = ca_file,
        .http_proxy_address = "", /* or it would obey http_proxy */
        .pt_serv_buf_size = SHARED_BUFFER_SIZE,
        .max_http_header_data = SHARED_BUFFER_SIZE,
        .timeout_secs = timeout_s,
        .connect_timeout_secs = timeout_s,
        .gid = -1,
        .uid = -1,
    };
}

struct dialer *dialer_create(const struct api_config *config, lws_callback_function *callback,
                             struct fault *fault) {
    struct dialer *dialer = g_new0(struct dialer, 1);
    dialer->config = config;
    dialer->protocols[0] = (struct lws_protocols){
        .name = TERMINAL_PROTOCOL,
        .callback = callback,
        .rx_buffer_size = TLS_RECEIVE_SIZE,
    };
    dialer->plain_protocols[0] = dialer->protocols[0];
    dialer->plain_protocols[0].rx_buffer_size = PLAIN_RECEIVE_SIZE;
    lws_set_log_level(0, NULL); /* its messages can hold URLs, and so tokens */
    void *loop = uv_default_loop();
    struct lws_context_creation_info info = settings(dialer);
    info.foreign_loops = &loop;
    info.pcontext = &dialer->context;
    dialer->context = lws_create_context(&info);
    if (dialer->context)
        return dialer;
    g_free(dialer);
    fault_set(fault, EIO, "install libwebsockets-evlib-uv", "libwebsockets cannot use libuv");
    return NULL;
}

void dialer_stop(struct dialer *dialer) {
    if (!dialer)
        return;
    timer_stop(&dialer->timer);
    lws_context_destroy(dialer->context);
}

void dialer_destroy(struct dialer *dialer) {
    if (!dialer)
        return;
    /* On a loop that is not its own, the library needs telling twice. */
    if (dialer->context)
        lws_context_destroy(dialer->context);
    g_free(dialer);
}

static void start_turns(void *context) {
    struct dialer *dialer = context;
    while (dialer->handshakes < HANDSHAKES_MAX && !waitlist_is_empty(&dialer->queue)) {
        struct waiter *turn = g_queue_peek_head(&dialer->queue.waiters);
        waiter_leave(turn);
        dialer->handshakes++;
        turn->wake(turn, NULL);
    }
}

void dialer_take_turn(struct dialer *dialer, struct waiter *turn) {
    waitlist_add(&dialer->queue, turn);
    start_turns(dialer);
}

void dialer_end_turn(struct dialer *dialer) {
    dialer->handshakes--;
    if (!waitlist_is_empty(&dialer->queue) && !timer_is_running(&dialer->timer))
        timer_start(&dialer->timer, 1, start_turns, dialer);
}

bool dialer_route(struct dialer *dialer, GUri *proxy, const char *proxy_address,
                  struct lws_client_connect_info *info) {
    bool is_plain = !proxy && !(info->ssl_connection & LCCSCF_USE_SSL);
    struct lws_vhost **vhost = is_plain ? &dialer->plain
                               : proxy  ? &dialer->proxied
                                        : &dialer->direct;
    if (!*vhost) {
        struct lws_context_creation_info vhost_info = settings(dialer);
        vhost_info.vhost_name = is_plain ? "plain" : proxy ? "proxied" : "direct";
        if (is_plain) { /* it need not load the trusted certificates */
            vhost_info.protocols = dialer->plain_protocols;
            vhost_info.options &= ~(uint64_t)LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT;
        }
        *vhost = lws_create_vhost(dialer->context, &vhost_info);
    }
    info->context = dialer->context;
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
