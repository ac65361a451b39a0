/* From a session's URL to an upgraded connection. */
#include "miosafs/api/decode.h"
#include "miosafs/api/url.h"
#include "socket_private.h"
#include "transport.h"

#include <errno.h>
#include <uv.h>

/* libwebsockets fails, without saying why, on paths a little longer. */
#define PATH_MAX_BYTES 1900
#define TOKEN_MAX_BYTES 8192
/* A handshake this slow is waiting for the network, and need not keep others waiting. */
#define HANDSHAKE_TURN_MS 200

static void end_handshake_turn(void *context) {
    struct api_socket *socket = context;
    struct socket_connector *connector = &socket->connector;
    timer_stop(&connector->handshake_timer);
    if (connector->holds_handshake)
        socket_context_end_turn(socket->api->socket_context);
    connector->holds_handshake = false;
}

static void connect_to_next_address(void *context) {
    struct api_socket *socket = context;
    struct socket_connector *connector = &socket->connector;
    g_autofree char *address = g_queue_pop_head(&connector->addresses);
    const char *host = g_uri_get_host(connector->url);
    g_autofree char *authority = g_uri_join(G_URI_FLAGS_NONE, NULL, NULL, host,
                                            g_uri_get_port(connector->url), "", NULL, NULL);
    struct lws_client_connect_info info = {
        .address = connector->proxy ? host : address,
        .port = url_port(connector->url),
        .host = authority + strlen("//"),
        .path = connector->path,
        .protocol = TERMINAL_PROTOCOL,
        .alpn = "http/1.1",
        .ssl_connection =
            LCCSCF_HTTP_NO_FOLLOW_REDIRECT | (url_is_secure(connector->url) ? LCCSCF_USE_SSL : 0),
        .opaque_user_data = socket,
    };
    if (!socket_context_route(socket->api->socket_context, transport_trust(socket->api->transport),
                              connector->proxy, address, &info)) {
        fault_set(&socket->fault, EIO, "check ca_file= and the proxy's login",
                  "libwebsockets refuses the TLS or proxy settings");
        socket_end(socket);
        return;
    }
    socket->wsi = lws_client_connect_via_info(&info);
    /* A failure at this point may or may not have been reported through the callback. */
    if (!socket->wsi && !timer_is_running(&socket->step))
        connector_failed(socket, 0, NULL);
}

static void on_handshake_turn(struct waiter *turn, const struct fault *unused G_GNUC_UNUSED) {
    struct api_socket *socket = CONTAINER_OF(turn, struct api_socket, connector.handshake_turn);
    socket->connector.holds_handshake = true;
    timer_start(&socket->connector.handshake_timer, HANDSHAKE_TURN_MS, end_handshake_turn, socket);
    connect_to_next_address(socket);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
    struct api_socket *socket = request->data;
    g_free(request);
    for (const struct addrinfo *entry = found; socket && entry; entry = entry->ai_next) {
        char address[INET6_ADDRSTRLEN];
        if (uv_ip_name(entry->ai_addr, address, sizeof address) == 0)
            g_queue_push_tail(&socket->connector.addresses, g_strdup(address));
    }
    uv_freeaddrinfo(found);
    if (!socket)
        return;
    socket->connector.lookup = NULL;
    if (g_queue_is_empty(&socket->connector.addresses))
        connector_failed(socket, 0, uv_strerror(status));
    else
        socket_context_take_turn(socket->api->socket_context, &socket->connector.handshake_turn);
}

static void resolve(void *context) {
    struct api_socket *socket = context;
    struct socket_connector *connector = &socket->connector;
    const char *host = g_uri_get_host(connector->proxy ? connector->proxy : connector->url);
    if (g_hostname_is_ip_address(host)) {
        g_queue_push_tail(&connector->addresses, g_strdup(host));
        socket_context_take_turn(socket->api->socket_context, &connector->handshake_turn);
        return;
    }
    connector->lookup = g_new0(uv_getaddrinfo_t, 1);
    connector->lookup->data = socket;
    int status = uv_getaddrinfo(uv_default_loop(), connector->lookup, on_resolved, host, NULL,
                                &(struct addrinfo){.ai_socktype = SOCK_STREAM});
    if (status < 0)
        on_resolved(connector->lookup, status, NULL);
}

static void on_budget_turn(struct waiter *turn, const struct fault *unused G_GNUC_UNUSED) {
    struct api_socket *socket = CONTAINER_OF(turn, struct api_socket, connector.budget_turn);
    socket->connector.holds_budget = true;
    socket->connector.started_at = clock_ms();
    resolve(socket);
}

static GUri *parse_session_url(const struct api_session *session) {
    GUri *url = g_uri_parse(session->url, G_URI_FLAGS_ENCODED, NULL);
    static const char *const schemes[] = {"wss", "ws", "https", "http", NULL};
    if (url && (!g_strv_contains(schemes, g_uri_get_scheme(url)) || !g_uri_get_host(url)))
        g_clear_pointer(&url, g_uri_unref);
    return url;
}

bool api_session_may_use_key(const struct api *api, const struct api_session *session) {
    g_autoptr(GUri) url = parse_session_url(session);
    return url && url_same_origin(url, api->base);
}

static void add_missing_parameter(GString *query, const char *name, const char *value) {
    g_autofree char *present = g_strconcat("&", query->str, NULL);
    g_autofree char *prefix = g_strconcat("&", name, "=", NULL);
    if (strstr(present, prefix))
        return;
    g_string_append(query, prefix + (query->len == 0));
    g_string_append_uri_escaped(query, value, NULL, FALSE);
}

static char *stream_path(GUri *url, const char *session_id, int cols, int rows) {
    g_autoptr(GString) query = g_string_new(g_uri_get_query(url));
    g_autofree char *cols_text = g_strdup_printf("%d", cols);
    g_autofree char *rows_text = g_strdup_printf("%d", rows);
    add_missing_parameter(query, "session_id", session_id);
    add_missing_parameter(query, "cols", cols_text);
    add_missing_parameter(query, "rows", rows_text);
    const char *path = g_uri_get_path(url);
    return g_strconcat(*path ? path : "/", "?", query->str, NULL);
}

static bool fits_request(const char *text, size_t max) {
    size_t size = 0;
    while (g_ascii_isgraph(text[size]))
        size++;
    return text[size] == '\0' && size <= max;
}

static bool prepare(struct api_socket *socket, const struct api_session *session, bool use_key,
                    int cols, int rows) {
    static const char cure[] = "run `miosafs check`, and report it to the service";
    struct socket_connector *connector = &socket->connector;
    struct api *api = socket->api;
    struct fault *fault = &socket->fault;
    use_key = use_key || !session->token;
    connector->url = parse_session_url(session);
    if (!connector->url)
        return fault_set(fault, EIO, cure, "the service named no usable URL for the terminal");
    const char *host = g_uri_get_host(connector->url);
    if (!url_is_secure(connector->url) && (!url_is_loopback(host) || url_is_secure(api->base)))
        return fault_set(fault, EIO, cure, "the terminal's URL on %s is not encrypted", host);
    if (use_key && !url_same_origin(connector->url, api->base))
        return fault_set(fault, EACCES, cure,
                         "the terminal is on %s and has no token; the key goes to no other host",
                         host);
    connector->path = stream_path(connector->url, session->id, cols, rows);
    const char *credential = use_key ? api->key : session->token;
    if (!fits_request(connector->path, PATH_MAX_BYTES) ||
        !fits_request(credential, TOKEN_MAX_BYTES))
        return fault_set(fault, EIO, cure, "the terminal's URL or token is too long or malformed");
    connector->authorization = g_strconcat("Bearer ", credential, NULL);
    connector->proxy = proxy_for(api->config.proxies, connector->url);
    if (api->link.abandoned) {
        *fault = api->link.outage;
        return false;
    }
    if (!api->socket_context)
        api->socket_context = socket_context_create(&api->config, socket_callback, fault);
    return api->socket_context != NULL;
}

void connector_start(struct api_socket *socket, const struct api_session *session, bool use_key,
                     int cols, int rows) {
    socket->connector.budget_turn.wake = on_budget_turn;
    socket->connector.handshake_turn.wake = on_handshake_turn;
    if (prepare(socket, session, use_key, cols, rows))
        budget_request(&socket->api->budget, true, &socket->connector.budget_turn);
    else
        socket_end(socket);
    if (socket->connector.budget_turn.list)
        socket_trace(socket, "waiting", " for=rate_budget");
}

static bool add_header(struct api_socket *socket, const char *name, const char *value,
                       unsigned char **at, unsigned char *end) {
    return lws_add_http_header_by_name(socket->wsi, (const unsigned char *)name,
                                       (const unsigned char *)value, (int)strlen(value), at,
                                       end) == 0;
}

bool connector_add_headers(struct api_socket *socket, unsigned char **at, size_t room) {
    struct api *api = socket->api;
    unsigned char *end = *at + room;
    end_handshake_turn(socket);
    socket->connector.request_sent = true;
    bool names_tenant = api->config.tenant && url_same_origin(socket->connector.url, api->base);
    return add_header(socket, "Authorization:", socket->connector.authorization, at, end) &&
           add_header(socket, "User-Agent:", "miosafs/" MIOSAFS_VERSION, at, end) &&
           (!names_tenant || add_header(socket, "X-MIOSA-Tenant:", api->config.tenant, at, end));
}

static void explain_refusal(struct api_socket *socket, unsigned http_status) {
    struct fault *fault = &socket->fault;
    *fault = decode_refusal(http_status, false, NULL, 0, (char *const[]){NULL}).fault;
    socket->end.credential_refused = http_status == 401 || http_status == 403;
    if (http_status == 409) /* the body, with its code, is out of libwebsockets' reach */
        fault_set(fault, EHOSTDOWN, "write `resume` to its ctl", "the sandbox is not running");
    else if (http_status == 400)
        fault->code = EIO;
    fault_set(fault, fault->code, fault->cure, "connecting to the terminal: %s", fault->cause);
}

void connector_failed(struct api_socket *socket, unsigned http_status, const char *reason) {
    struct socket_connector *connector = &socket->connector;
    if (socket->phase == SOCKET_ENDED)
        return;
    socket_forget_connection(socket);
    if (!connector->request_sent && !g_queue_is_empty(&connector->addresses)) {
        timer_start(&socket->step, 0, connect_to_next_address, socket);
        return;
    }
    if (!connector->request_sent && clock_ms() - connector->started_at < RECONNECT_TIMEOUT_MS) {
        end_handshake_turn(socket);
        socket_trace(socket, "retrying", "");
        timer_start(&socket->step, RECONNECT_INTERVAL_MS, resolve, socket);
        return;
    }
    const char *host = g_uri_get_host(connector->url);
    reason = reason ? reason : "the connection closed";
    if (connector->request_sent && http_status >= 300)
        explain_refusal(socket, http_status);
    else if (connector->request_sent)
        fault_set(&socket->fault, EIO, "try again", "the terminal's upgrade failed: %s", reason);
    else if (!fault_set_if_out_of_descriptors(&socket->fault))
        fault_set(&socket->fault, EHOSTUNREACH,
                  "check the network and any proxy, and that its TLS certificate is trusted",
                  "cannot connect to the terminal on %s: %s", host, reason);
    socket_end(socket);
}

void api_socket_explain_delay(const struct api_socket *socket, struct fault *fault) {
    if (socket->connector.budget_turn.list)
        fault_set_rate_limited(fault);
    else
        fault_set(fault, ETIMEDOUT, "try again, or mount with a longer timeout=",
                  "the terminal did not connect in time");
}

void connector_finish(struct api_socket *socket) {
    struct socket_connector *connector = &socket->connector;
    waiter_leave(&connector->budget_turn);
    waiter_leave(&connector->handshake_turn);
    end_handshake_turn(socket);
    if (connector->holds_budget)
        budget_settle(&socket->api->budget, NULL);
    if (connector->lookup) {
        connector->lookup->data = NULL;
        uv_cancel((uv_req_t *)connector->lookup);
    }
    if (connector->url)
        g_uri_unref(connector->url);
    g_free(connector->path);
    g_free(connector->authorization);
    g_queue_clear_full(&connector->addresses, g_free);
    *connector = (struct socket_connector){0};
}
