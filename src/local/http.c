#include "miosafs/local/http.h"

#include "miosafs/base/text.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/limits.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

enum {
    THREAD_STACK_BYTES = 1024 * 1024
};

static struct MHD_Response *(*const handlers[])(struct call *) = {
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

static struct {
    struct MHD_Daemon *daemon;
    char *key;
    void (*on_reply)(void);
} server;

const char *call_header(const struct call *call, const char *name) {
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

const char *call_argument(const struct call *call, const char *name) {
    return MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Comparing digests tells a stranger who times it nothing about the secret. */
bool call_bears(const struct call *call, const char *secret) {
    static const char scheme[] = "Bearer ";
    const char *header = call_header(call, "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    g_autofree char *given =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, header + strlen(scheme), -1);
    g_autofree char *expected = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return strcmp(given, expected) == 0;
}

struct MHD_Response *response_of_json(json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        g_error("out of memory");
    MHD_add_response_header(response, "Content-Type", "application/json");
    return response;
}

static enum MHD_Result reply(struct call *call, struct MHD_Response *response) {
    g_autofree char *request_id = text_random_token();
    if (!response) {
        g_autofree char *message = g_utf8_make_valid(call->refusal.message, -1);
        call->status = call->refusal.status;
        response = response_of_json(json_pack("{s{ssssss}}", "error", "code", call->refusal.code,
                                              "message", message, "request_id", request_id));
    }
    MHD_add_response_header(response, "x-request-id", request_id);
    enum MHD_Result result = MHD_queue_response(call->connection, call->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Everything that can be decided from the headers. */
static bool admit(struct call *call, const char *method, const char *path) {
    bool routed = request_parse_route(method, path, &call->route, &call->refusal);
    if (routed && call->route.name == ROUTE_TERMINAL_STREAM)
        return true;
    if (!call_bears(call, server.key))
        return refuse(&call->refusal, 401, "UNAUTHORIZED", "the key is missing or wrong");
    /* A client may idle, or hold a stream back, for as long as it likes. */
    MHD_set_connection_option(call->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    if (!routed)
        return false;
    if (call->route.sandbox_id[0] &&
        !(call->sandbox = sandbox_find(call->route.sandbox_id, &call->refusal)))
        return false;
    return call->route.name != ROUTE_UPLOAD || upload_begin(call);
}

static void take_body(struct call *call, const char *bytes, size_t length) {
    if (call->refusal.status)
        return;
    if (call->upload)
        upload_feed(call, bytes, length);
    else if (call->body->len + length > MAX_BODY_BYTES)
        refuse(&call->refusal, 413, "BODY_TOO_LARGE", "a body has at most %d bytes",
               MAX_BODY_BYTES);
    else if (call->route.name != ROUTE_TERMINAL_STREAM)
        g_string_append_len(call->body, bytes, (gssize)length);
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *unused G_GNUC_UNUSED, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *bytes,
                                  size_t *length, void **context) {
    struct call *call = *context;
    if (!call) {
        *context = call = g_new(struct call, 1);
        *call = (struct call){.connection = connection, .body = g_string_new(NULL), .status = 200};
        /* An early reply closes the connection; only a client that waits is sure to receive it. */
        if (!admit(call, method, path) && call_header(call, "Expect"))
            return reply(call, NULL);
        return MHD_YES;
    }
    if (*length) {
        take_body(call, bytes, *length);
        *length = 0;
        return MHD_YES;
    }
    if (call->refusal.status)
        return reply(call, NULL);
    struct MHD_Response *response = handlers[call->route.name](call);
    server.on_reply();
    return reply(call, response);
}

static void on_request_over(void *unused G_GNUC_UNUSED,
                            struct MHD_Connection *connection G_GNUC_UNUSED, void **context,
                            enum MHD_RequestTerminationCode code G_GNUC_UNUSED) {
    struct call *call = g_steal_pointer(context);
    if (!call)
        return;
    upload_free(call->upload);
    sandbox_unref(call->sandbox);
    g_string_free(call->body, TRUE);
    g_free(call);
}

bool http_start(const char *key, void (*on_reply)(void), struct refusal *refusal) {
    server.key = g_strdup(key);
    server.on_reply = on_reply;
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_SOCK_ADDR, 0, &loopback},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, STRANGER_IDLE_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server.daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_ALLOW_UPGRADE, 0, NULL,
        NULL, on_request, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED,
        on_request_over, NULL, MHD_OPTION_END);
    return server.daemon ||
           refuse(refusal, 500, "INTERNAL_ERROR",
                  "cannot listen on 127.0.0.1: %s; bring the loopback interface up",
                  g_strerror(errno));
}

unsigned http_port(void) {
    return MHD_get_daemon_info(server.daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
}
