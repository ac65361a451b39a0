#include "miosafs/local/call.h"

#include "miosafs/local/handlers.h"

#include <string.h>

static struct response *(*const handlers[])(struct call *) = {
    [ROUTE_WHOAMI] = handle_whoami,
    [ROUTE_LIST] = handle_list,
    [ROUTE_CREATE] = handle_create,
    [ROUTE_SHOW] = handle_show,
    [ROUTE_DESTROY] = handle_state_change,
    [ROUTE_PAUSE] = handle_state_change,
    [ROUTE_STOP] = handle_state_change,
    [ROUTE_RESUME] = handle_state_change,
    [ROUTE_FORK] = handle_create,
    [ROUTE_EXTEND] = handle_extend,
    [ROUTE_EXEC] = handle_exec,
    [ROUTE_EXEC_STREAM] = handle_exec_stream,
    [ROUTE_TERMINAL_CREATE] = handle_terminal_create,
    [ROUTE_TERMINAL_STREAM] = handle_terminal_stream,
    [ROUTE_TERMINAL_DELETE] = handle_terminal_delete,
    [ROUTE_DOWNLOAD] = handle_download,
    [ROUTE_UPLOAD] = handle_upload,
};

void call_clear(struct call *call) {
    request_line_clear(&call->line);
    g_free(call->authorization);
    g_free(call->content_type);
    g_free(call->idempotency_key);
    upload_free(call->upload);
    sandbox_unref(call->sandbox);
    g_string_free(call->body, TRUE);
}

const char *call_argument(const struct call *call, const char *name) {
    const GString *value = g_hash_table_lookup(call->line.arguments, name);
    return value ? value->str : NULL;
}

/* Comparing digests tells a stranger who times it nothing about the secret. */
bool call_bears(const struct call *call, const char *secret) {
    static const char scheme[] = "Bearer ";
    const char *header = call->authorization;
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    g_autofree char *given =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, header + strlen(scheme), -1);
    g_autofree char *expected = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return strcmp(given, expected) == 0;
}

bool call_admit(struct call *call, const char *key) {
    bool routed =
        request_parse_route(call->line.method, call->line.path, &call->route, &call->refusal);
    if (routed && call->route.name == ROUTE_TERMINAL_STREAM)
        return true;
    if (!call_bears(call, key))
        return refuse(&call->refusal, 401, "UNAUTHORIZED", "the key is missing or wrong");
    if (!routed)
        return false;
    if (call->route.sandbox_id[0] &&
        !(call->sandbox = sandbox_find(call->route.sandbox_id, &call->refusal)))
        return false;
    return call->route.name != ROUTE_UPLOAD || upload_begin(call);
}

struct response *call_handle(struct call *call) {
    return handlers[call->route.name](call);
}

static int append_text(const char *text, size_t length, void *string) {
    g_string_append_len(string, text, (gssize)length);
    return 0;
}

struct response *response_of_json(json_t *value) {
    struct response *response = g_new(struct response, 1);
    *response = (struct response){.type = "application/json", .piece = g_string_new(NULL)};
    if (json_dump_callback(value, append_text, response->piece, JSON_COMPACT) != 0)
        g_error("out of memory");
    json_decref(value);
    response->length = (int64_t)response->piece->len;
    return response;
}

void response_free(struct response *response) {
    if (!response)
        return;
    if (response->source)
        response->free_source(response->source);
    g_string_free(response->piece, TRUE);
    g_free(response);
}
