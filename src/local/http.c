#include "miosafs/local/http.h"

#include "miosafs/local/connection.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/loop.h"
#include "miosafs/local/relay.h"
#include "miosafs/local/reply.h"

#include <fcntl.h>
#include <uv.h>

enum {
    HTTP_READ_BYTES = 256 * 1024,
    WEBSOCKET_READ_BYTES = 16 * 1024,
    /* A client may idle, or hold a stream back, for as long as it likes; 0 would mean a default. */
    NEVER_SECONDS = 20 * 365 * 86400,
};

static struct service service;

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user G_GNUC_UNUSED,
                    void *in, size_t length) {
    if (reason != LWS_CALLBACK_FILTER_NETWORK_CONNECTION)
        return exchange_dispatch(wsi, reason, in, length) ? 0 : -1;
    /* The library closes the descriptor that it is denied, and the copy lives on. */
    int socket = fcntl((int)(intptr_t)in, F_DUPFD_CLOEXEC, 0);
    if (socket >= 0)
        connection_start(&service, socket);
    return -1;
}

static void *run_loop(void *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
    return NULL;
}

bool http_start(const char *key, void (*on_reply)(void), struct refusal *refusal) {
    static const struct lws_protocols protocols[] = {
        {.name = RELAY_PROTOCOL,
         .callback = on_event,
         .rx_buffer_size = WEBSOCKET_READ_BYTES,
         .tx_packet_size = REPLY_WRITE_BYTES},
        {0},
    };
    static const lws_retry_bo_t no_idle_policy;
    static struct lws_context *context;
    void *loop = uv_default_loop();
    struct lws_context_creation_info settings = {
        .iface = "127.0.0.1",
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_DISABLE_IPV6 | LWS_SERVER_OPTION_FAIL_UPON_UNABLE_TO_BIND,
        .foreign_loops = &loop,
        .http_proxy_address = "",
        .pt_serv_buf_size = HTTP_READ_BYTES,
        .max_http_header_data2 = MAX_HEADER_BYTES,
        .timeout_secs = NEVER_SECONDS,
        .timeout_secs_ah_idle = NEVER_SECONDS,
        .retry_and_idle_policy = &no_idle_policy,
        .gid = -1,
        .uid = -1,
    };
    lws_set_log_level(0, NULL);
    if (!(context = lws_create_context(&settings)))
        return refuse(refusal, 500, "INTERNAL_ERROR",
                      "libwebsockets cannot use libuv; install libwebsockets-evlib-uv");
    service = (struct service){lws_create_vhost(context, &settings), g_strdup(key), on_reply};
    if (!service.vhost)
        return refuse(refusal, 500, "INTERNAL_ERROR",
                      "cannot listen on 127.0.0.1; bring the loopback interface up");
    workers_start();
    g_thread_unref(g_thread_new("loop", run_loop, loop));
    return true;
}

unsigned http_port(void) {
    return (unsigned)lws_get_vhost_listen_port(service.vhost);
}
