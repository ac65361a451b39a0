#include "miosafs/base/text.h"
#include "miosafs/base/timer.h"
#include "miosafs/local/http/websocket.h"
#include "miosafs/local/limits.h"
#include "miosafs/local/service/handlers.h"
#include "miosafs/local/service/relay.h"

#include <string.h>
#include <sys/socket.h>

/* Until it is connected it belongs to the table, and then to its relay. */
struct local_terminal {
    char *id;
    char *token;
    struct local_sandbox *sandbox;
    struct jail_operation operation;
    int64_t connect_by_ms;
    bool connected;
    atomic_bool deleted;
};

static GMutex lock;
static GHashTable *terminals; /* by id */

static void free_terminal(void *pointer) {
    struct local_terminal *terminal = pointer;
    jail_finish(&terminal->operation);
    sandbox_unref(terminal->sandbox);
    g_free(terminal->id);
    g_free(terminal->token);
    g_free(terminal);
}

static GMutexLocker *lock_terminals(void) {
    GMutexLocker *locker = g_mutex_locker_new(&lock);
    if (!terminals)
        terminals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_terminal);
    return locker;
}

static struct local_terminal *find_terminal(struct local_call *call, const char *id) {
    struct local_terminal *terminal = g_hash_table_lookup(terminals, id);
    if (terminal && !terminal->deleted &&
        strcmp(sandbox_id(terminal->sandbox), call->route.sandbox_id) == 0)
        return terminal;
    refuse(call->error, 404, "NOT_FOUND", "no such terminal");
    return NULL;
}

static bool has_room(struct local_error *error) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    return g_hash_table_size(terminals) < MAX_TERMINALS ||
           refuse(error, 429, "SANDBOX_LIMIT_REACHED", "%d terminals are open already",
                  MAX_TERMINALS);
}

bool handle_terminal_create(struct local_call *call) {
    struct jail_request request;
    struct jail_operation operation;
    bool started =
        request_parse_terminal(call->body->str, call->body->len, &request, call->error) &&
        has_room(call->error) && sandbox_submit(call->sandbox, &request, &operation, call->error);
    jail_request_clear(&request);
    if (!started)
        return false;

    struct local_terminal *terminal = g_new(struct local_terminal, 1);
    *terminal =
        (struct local_terminal){.id = text_random_token(),
                                .token = text_random_token(),
                                .sandbox = g_steal_pointer(&call->sandbox),
                                .operation = operation,
                                .connect_by_ms = clock_ms() + TERMINAL_CONNECT_SECONDS * 1000};
    g_autofree char *url =
        g_strdup_printf("ws://127.0.0.1:%u/api/v1/sandboxes/%s/terminal/stream?session_id=%s",
                        http_port(), call->route.sandbox_id, terminal->id);
    json_int_t expiry = g_get_real_time() / G_USEC_PER_SEC + TERMINAL_CONNECT_SECONDS;
    json_t *session = json_pack("{ss ss ss sI}", "session_id", terminal->id, "ws_url", url,
                                "stream_auth", terminal->token, "expires_at", expiry);
    GMutexLocker *locker = lock_terminals();
    g_hash_table_insert(terminals, terminal->id, terminal);
    g_mutex_locker_free(locker);
    expiry_wake();
    return http_reply_json(call->http, 201, session);
}

/* Takes the terminal for one WebSocket. */
static struct local_terminal *claim_terminal(struct local_call *call) {
    const struct http_head *head = &call->http->head;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    const char *id = http_argument(head, "session_id");
    struct local_terminal *terminal = find_terminal(call, id ? id : "");
    if (!terminal)
        return NULL;
    if (!http_has_bearer(head, terminal->token)) {
        refuse(call->error, 401, "UNAUTHORIZED", "send stream_auth as the bearer token");
    } else if (terminal->connected) {
        refuse(call->error, 409, "TERMINAL_IN_USE", "the terminal is connected already");
    } else if (!http_offers_websocket(head, RELAY_PROTOCOL)) {
        refuse(call->error, 400, "UPGRADE_REQUIRED",
               "this route takes a WebSocket with the subprotocol " RELAY_PROTOCOL);
    } else {
        terminal->connected = true;
        return terminal;
    }
    return NULL;
}

bool handle_terminal_stream(struct local_call *call) {
    struct local_terminal *terminal = claim_terminal(call);
    if (!terminal)
        return false;
    http_trust(call->http);
    relay_run(call->http, (struct local_relay_ends){terminal->sandbox, &terminal->operation,
                                                    &terminal->deleted});
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    g_hash_table_remove(terminals, terminal->id);
    return true;
}

bool handle_terminal_delete(struct local_call *call) {
    g_autoptr(GMutexLocker) locker = lock_terminals();
    struct local_terminal *terminal = find_terminal(call, call->route.session_id);
    if (!terminal)
        return false;
    terminal->deleted = true;
    if (terminal->connected)
        shutdown(terminal->operation.socket, SHUT_RDWR);
    else
        g_hash_table_remove(terminals, terminal->id);
    g_clear_pointer(&locker, g_mutex_locker_free); /* a reply can block */
    return http_reply_json(call->http, 200, json_pack("{sb}", "deleted", true));
}

static gboolean is_abandoned(void *id G_GNUC_UNUSED, void *value, void *any_waits) {
    const struct local_terminal *terminal = value;
    if (terminal->connected)
        return FALSE;
    *(bool *)any_waits = true;
    return clock_ms() >= terminal->connect_by_ms;
}

bool terminals_expire(void) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    bool any_waits = false;
    g_hash_table_foreach_remove(terminals, is_abandoned, &any_waits);
    return any_waits;
}
