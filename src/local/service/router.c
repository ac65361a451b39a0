/* Checks each request's key, and gives it to its route's handler. */
#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"

static const char *server_key;

static bool (*const handlers[])(struct local_call *) = {
    [ROUTE_WHOAMI] = handle_whoami,
    [ROUTE_LIST] = handle_list,
    [ROUTE_CREATE] = handle_create,
    [ROUTE_SHOW] = handle_show,
    [ROUTE_DESTROY] = handle_state_change,
    [ROUTE_PAUSE] = handle_state_change,
    [ROUTE_STOP] = handle_state_change,
    [ROUTE_RESUME] = handle_state_change,
    [ROUTE_FORK] = handle_create,
    [ROUTE_EXTEND] = handle_update,
    [ROUTE_UPDATE] = handle_update,
    [ROUTE_RESTORE] = handle_create,
    [ROUTE_SNAPSHOT_LIST] = handle_snapshot_list,
    [ROUTE_SNAPSHOT_CREATE] = handle_snapshot_create,
    [ROUTE_SNAPSHOT_DELETE] = handle_snapshot_delete,
    [ROUTE_LISTENERS] = handle_listeners,
    [ROUTE_PROCESSES] = handle_processes,
    [ROUTE_EXEC] = handle_exec,
    [ROUTE_EXEC_STREAM] = handle_exec_stream,
    [ROUTE_TERMINAL_CREATE] = handle_terminal_create,
    [ROUTE_TERMINAL_STREAM] = handle_terminal_stream,
    [ROUTE_TERMINAL_DELETE] = handle_terminal_delete,
    [ROUTE_DOWNLOAD] = handle_download,
    [ROUTE_UPLOAD] = handle_upload,
};

static bool read_body(struct local_call *call) {
    while (call->http->body.state != FRAMING_COMPLETE) {
        if (!http_read(call->http, call->body, call->error))
            return false;
        if (call->body->len > MAX_BODY_BYTES)
            return refuse(call->error, 413, "BODY_TOO_LARGE", "a body has at most %d bytes",
                          MAX_BODY_BYTES);
    }
    return true;
}

static bool dispatch(struct local_call *call) {
    const struct http_head *head = &call->http->head;
    bool has_key = http_has_bearer(head, server_key);
    if (has_key)
        http_trust(call->http);
    bool routed = request_parse_route(head->method, head->path, &call->route, call->error);
    if (routed && call->route.name == ROUTE_TERMINAL_STREAM)
        return handlers[call->route.name](call);
    if (!has_key)
        return refuse(call->error, 401, "UNAUTHORIZED", "the key is missing or wrong");
    if (!routed)
        return false;
    if (call->route.sandbox_id[0] &&
        !(call->sandbox = sandbox_find(call->route.sandbox_id, call->error)))
        return false;
    if (http_header(head, "upgrade"))
        return refuse(call->error, 400, "INVALID_REQUEST", "this route takes no Upgrade header");
    return (call->route.name == ROUTE_UPLOAD || read_body(call)) &&
           handlers[call->route.name](call);
}

static bool on_request(struct http_connection *connection, struct local_error *error) {
    g_autoptr(GString) body = g_string_new(NULL);
    struct local_call call = {.http = connection, .body = body, .error = error};
    bool replied = dispatch(&call);
    sandbox_unref(call.sandbox);
    return replied;
}

const char *router_start(struct local_error *error) {
    server_key = text_random_token();
    return http_start(on_request, error) ? server_key : NULL;
}
