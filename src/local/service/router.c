/* Checks each request's key, and gives it to its route's handler. */
#include "miosafs/base/text.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"

static const char *server_key;

static const struct local_endpoint endpoints[] = {
    {"GET", "whoami", .handle = handle_whoami},
    {"GET", "sandboxes", .handle = handle_list},
    {"POST", "sandboxes", .handle = handle_create},
    {"GET", "sandboxes/~", .handle = handle_show},
    {"DELETE", "sandboxes/~", .handle = handle_state_change, .state = SANDBOX_DESTROYED},
    {"POST", "sandboxes/~/pause", .handle = handle_state_change, .state = SANDBOX_PAUSED},
    {"POST", "sandboxes/~/stop", .handle = handle_state_change, .state = SANDBOX_STOPPED},
    {"POST", "sandboxes/~/resume", .handle = handle_state_change, .state = SANDBOX_RUNNING},
    {"POST", "sandboxes/~/fork", .handle = handle_create},
    {"POST", "sandboxes/~/extend", .handle = handle_update},
    {"GET", "sandboxes/~/top", .handle = handle_processes},
    {"GET", "sandboxes/~/ports", .handle = handle_listeners},
    {"PATCH", "sandboxes/~", .handle = handle_update},
    {"GET", "sandboxes/~/snapshots", .handle = handle_snapshot_list},
    {"POST", "sandboxes/~/snapshots", .handle = handle_snapshot_create},
    {"DELETE", "sandboxes/~/snapshots/#", .handle = handle_snapshot_delete},
    {"POST", "sandboxes/~/restore/#", .handle = handle_create},
    {"POST", "sandboxes/~/exec", .handle = handle_exec},
    {"POST", "sandboxes/~/exec/stream", .handle = handle_exec_stream},
    {"POST", "sandboxes/~/terminal", .handle = handle_terminal_create},
    {"GET", "sandboxes/~/terminal/stream", .handle = handle_terminal_stream},
    {"DELETE", "sandboxes/~/terminal/*", .handle = handle_terminal_delete},
    {"GET", "sandboxes/~/fs/download", .handle = handle_download},
    {"POST", "sandboxes/~/fs/upload", .handle = handle_upload},
    {0},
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
    bool routed =
        request_parse_route(endpoints, head->method, head->path, &call->route, call->error);
    if (routed && call->route.endpoint->handle == handle_terminal_stream)
        return handle_terminal_stream(call);
    if (!has_key)
        return refuse(call->error, 401, "UNAUTHORIZED", "the key is missing or wrong");
    if (!routed)
        return false;
    if (call->route.sandbox_id[0] &&
        !(call->sandbox = sandbox_find(call->route.sandbox_id, call->error)))
        return false;
    if (http_header(head, "upgrade"))
        return refuse(call->error, 400, "INVALID_REQUEST", "this route takes no Upgrade header");
    return (call->route.endpoint->handle == handle_upload || read_body(call)) &&
           call->route.endpoint->handle(call);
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
