#include "miosafs/local/exchange.h"

#include "miosafs/local/handlers.h"
#include "miosafs/local/headers.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/loop.h"
#include "miosafs/local/reply.h"

#include <fcntl.h>
#include <sys/socket.h>

enum stage {
    STAGE_RECEIVING,
    STAGE_HANDLING,
    STAGE_REPLYING,
    STAGE_REPLIED,
};

/* While a worker runs, `call` and `reply` are that worker's. The rest is always the loop's. */
struct exchange {
    const struct service *service;
    void (*tell)(void *context, enum exchange_event event);
    void *context;
    struct lws *wsi; /* NULL once libwebsockets has let go of the socket */
    enum stage stage;
    bool has_worker;
    struct headers headers;
    struct call call;
    struct reply reply;
    struct terminal *terminal;
    struct relay *relay;
};

static void finish(struct exchange *exchange) {
    response_free(exchange->reply.response);
    call_clear(&exchange->call);
    terminal_release(exchange->terminal);
    enum exchange_event end = exchange->headers.keep_alive ? EXCHANGE_REUSABLE : EXCHANGE_FINAL;
    exchange->tell(exchange->context, exchange->stage == STAGE_REPLIED ? end : EXCHANGE_LOST);
    g_free(exchange);
}

static void start_reply(struct exchange *exchange) {
    exchange->stage = STAGE_REPLYING;
    reply_begin(&exchange->reply, exchange->wsi, &exchange->call, exchange->headers.keep_alive);
    lws_callback_on_writable(exchange->wsi);
}

static void feed_upload(void *context) {
    struct call *call = &((struct exchange *)context)->call;
    upload_feed(call, call->body->str, call->body->len);
    g_string_truncate(call->body, 0);
}

static void run_handler(void *context) {
    struct exchange *exchange = context;
    exchange->reply.response = call_handle(&exchange->call);
    exchange->service->on_reply();
}

static void fetch_piece(void *context) {
    reply_fetch(&((struct exchange *)context)->reply);
}

static void on_worker_done(void *context);

static void start_worker(struct exchange *exchange, void (*work)(void *)) {
    exchange->has_worker = true;
    workers_run(work, on_worker_done, exchange);
}

/* A refused request's body is read too: only a client that has sent it all is sure to listen. */
static void use_body(struct exchange *exchange) {
    struct call *call = &exchange->call;
    enum framing_state state = exchange->headers.body.state;
    if (state == FRAMING_BROKEN) {
        refuse(&call->refusal, 400, "INVALID_BODY",
               "a body needs one valid length, or valid chunks");
        exchange->headers.keep_alive = false;
    } else if (!call->refusal.status && !call->upload && call->body->len > MAX_BODY_BYTES) {
        refuse(&call->refusal, 413, "BODY_TOO_LARGE", "a body has at most %d bytes",
               MAX_BODY_BYTES);
    }
    if (call->refusal.status || call->route.name == ROUTE_TERMINAL_STREAM)
        g_string_truncate(call->body, 0);

    if (call->upload && call->body->len > 0) {
        lws_rx_flow_control(exchange->wsi, false);
        start_worker(exchange, feed_upload);
    } else if (state >= FRAMING_COMPLETE && call->refusal.status) {
        start_reply(exchange);
    } else if (state == FRAMING_COMPLETE) {
        exchange->stage = STAGE_HANDLING;
        start_worker(exchange, run_handler);
    }
}

static void on_worker_done(void *context) {
    struct exchange *exchange = context;
    exchange->has_worker = false;
    if (!exchange->wsi) {
        finish(exchange);
    } else if (exchange->stage == STAGE_RECEIVING) {
        lws_rx_flow_control(exchange->wsi, true);
        use_body(exchange);
    } else if (exchange->stage == STAGE_HANDLING) {
        start_reply(exchange);
    } else {
        lws_callback_on_writable(exchange->wsi);
    }
}

static bool admit(struct exchange *exchange) {
    struct call *call = &exchange->call;
    exchange->headers = headers_read(exchange->wsi, call);
    if (call_bears(call, exchange->service->key))
        exchange->tell(exchange->context, EXCHANGE_TRUSTED);
    return !call->refusal.status && call_admit(call, exchange->service->key);
}

static bool on_headers(struct exchange *exchange) {
    bool admitted = admit(exchange);
    if (exchange->headers.awaits_continue && !admitted) {
        exchange->headers.keep_alive = false;
        start_reply(exchange);
        return true;
    }
    unsigned char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (exchange->headers.awaits_continue &&
        lws_write(exchange->wsi, go_on, sizeof go_on - 1, LWS_WRITE_HTTP) < 0)
        return false;
    use_body(exchange);
    return true;
}

static void on_body(struct exchange *exchange, const char *bytes, size_t length) {
    size_t taken = 0;
    if (exchange->stage == STAGE_RECEIVING)
        taken = framing_feed(&exchange->headers.body, bytes, length, exchange->call.body);
    /* A request sent ahead cannot be put back; closing tells the client to send it again. */
    if (taken < length)
        exchange->headers.keep_alive = false;
    if (taken > 0)
        use_body(exchange);
}

static bool on_writable(struct exchange *exchange) {
    struct reply *reply = &exchange->reply;
    if (exchange->stage != STAGE_REPLYING || exchange->has_worker)
        return true;
    if (!reply_write(reply, exchange->wsi))
        return false;
    if (!reply_piece_is_sent(reply) || lws_partial_buffered(exchange->wsi)) {
        lws_callback_on_writable(exchange->wsi);
    } else if (reply->piece == PIECE_MORE) {
        start_worker(exchange, fetch_piece);
    } else {
        exchange->stage = STAGE_REPLIED;
        if (reply->piece == PIECE_FAILED)
            exchange->headers.keep_alive = false;
        /* A timeout is the one end at which it closes its copy without shutting the socket down. */
        lws_rx_flow_control(exchange->wsi, false);
        lws_set_timeout(exchange->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    }
    return true;
}

/* An upgrade can only be granted or refused, and at once. */
static bool on_upgrade(struct exchange *exchange) {
    struct call *call = &exchange->call;
    if (admit(exchange)) {
        if (call->route.name != ROUTE_TERMINAL_STREAM)
            refuse(&call->refusal, 400, "INVALID_REQUEST", "this route takes no Upgrade header");
        else if (terminal_may_connect(call) &&
                 (headers_offer_websocket(exchange->wsi, RELAY_PROTOCOL) ||
                  relay_refuse_handshake(&call->refusal)))
            return true;
    }
    reply_begin(&exchange->reply, exchange->wsi, call, false);
    reply_write(&exchange->reply, exchange->wsi);
    exchange->headers.keep_alive = false;
    exchange->stage = STAGE_REPLIED;
    return false;
}

static bool on_upgraded(struct exchange *exchange) {
    struct relay_ends ends;
    exchange->terminal = terminal_connect(&exchange->call, &ends);
    if (!exchange->terminal)
        return false;
    exchange->relay = relay_create(exchange->wsi, ends);
    exchange->call.socket = -1;
    exchange->tell(exchange->context, EXCHANGE_UPGRADED);
    return true;
}

static void on_released(struct exchange *exchange) {
    exchange->wsi = NULL;
    relay_destroy(exchange->relay);
    if (exchange->has_worker)
        shutdown(exchange->call.socket, SHUT_RDWR); /* ends its wait for a command */
    else
        finish(exchange);
}

bool exchange_dispatch(struct lws *wsi, enum lws_callback_reasons reason, void *in, size_t length) {
    struct exchange *exchange = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!exchange)
        return true;
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        return on_headers(exchange);
    case LWS_CALLBACK_HTTP_BODY:
        on_body(exchange, in, length);
        return true;
    case LWS_CALLBACK_HTTP_BODY_COMPLETION: /* of the length in HEADERS_PREAMBLE */
        return false;
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return on_writable(exchange);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return on_upgrade(exchange);
    case LWS_CALLBACK_ESTABLISHED:
        return on_upgraded(exchange);
    case LWS_CALLBACK_RECEIVE:
        relay_receive(exchange->relay, in, length);
        return true;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return relay_write(exchange->relay);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        return relay_hear_close(exchange->relay);
    case LWS_CALLBACK_WSI_DESTROY:
        on_released(exchange);
        return true;
    default:
        return true;
    }
}

bool exchange_start(const struct service *service, int socket, const GString *line,
                    void (*tell)(void *context, enum exchange_event event), void *context) {
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return false;
    struct lws *wsi = lws_adopt_socket_vhost_readbuf(service->vhost, copy, HEADERS_PREAMBLE,
                                                     sizeof HEADERS_PREAMBLE - 1);
    if (!wsi)
        return false;
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){
        .service = service,
        .tell = tell,
        .context = context,
        .wsi = wsi,
        .call = {.socket = socket, .body = g_string_new(NULL), .status = 200},
    };
    request_line_parse(line->str, line->len, &exchange->call.line, &exchange->call.refusal);
    lws_set_opaque_user_data(wsi, exchange);
    return true;
}
