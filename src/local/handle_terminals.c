#include "miosafs/base/text.h"
#include "miosafs/base/timer.h"
#include "miosafs/local/handlers.h"
#include "miosafs/local/http.h"
#include "miosafs/local/limits.h"

#include <string.h>
#include <sys/socket.h>

/* Until it is connected it belongs to the table, and then to its relay. */
struct terminal {
    char *id;
    char *token;
    struct sandbox *sandbox;
    char sandbox_id[sizeof((struct route *)0)->sandbox_id];
    struct job job;
    int64_t connect_by_ms;
    bool connected;
    atomic_bool deleted;
};

static GMutex lock;
static GHashTable *terminals; /* by id */

static void free_terminal(void *pointer) {
    struct terminal *terminal = pointer;
    job_finish(&terminal->job);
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

static struct terminal *find_terminal(struct call *call, const char *id) {
    struct terminal *terminal = id ? g_hash_table_lookup(terminals, id) : NULL;
    if (terminal && !terminal->deleted && strcmp(terminal->sandbox_id, call->route.sandbox_id) == 0)
        return terminal;
    refuse(&call->refusal, 404, "NOT_FOUND", "no such terminal");
    return NULL;
}

static bool has_room(struct refusal *refusal) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    return g_hash_table_size(terminals) < MAX_TERMINALS ||
           refuse(refusal, 429, "SANDBOX_LIMIT_REACHED", "%d terminals are open already",
                  MAX_TERMINALS);
}

struct response *handle_terminal_create(struct call *call) {
    struct order order;
    struct job job;
    bool started =
        request_parse_terminal(call->body->str, call->body->len, &order, &call->refusal) &&
        has_room(&call->refusal) && sandbox_order(call->sandbox, &order, &job, &call->refusal);
    order_clear(&order);
    if (!started)
        return NULL;

    struct terminal *terminal = g_new(struct terminal, 1);
    *terminal = (struct terminal){.id = text_random_token(),
                                  .token = text_random_token(),
                                  .sandbox = g_steal_pointer(&call->sandbox),
                                  .job = job,
                                  .connect_by_ms = clock_ms() + TERMINAL_CONNECT_SECONDS * 1000};
    g_strlcpy(terminal->sandbox_id, call->route.sandbox_id, sizeof terminal->sandbox_id);
    g_autofree char *url =
        g_strdup_printf("ws://127.0.0.1:%u/api/v1/sandboxes/%s/terminal/stream?session_id=%s",
                        http_port(), terminal->sandbox_id, terminal->id);
    json_int_t expiry = g_get_real_time() / G_USEC_PER_SEC + TERMINAL_CONNECT_SECONDS;
    json_t *session = json_pack("{ss ss ss sI}", "session_id", terminal->id, "ws_url", url,
                                "stream_auth", terminal->token, "expires_at", expiry);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    g_hash_table_insert(terminals, terminal->id, terminal);
    call->status = 201;
    return response_of_json(session);
}

struct terminal *terminal_connect(struct call *call, struct relay_ends *ends) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    struct terminal *terminal = find_terminal(call, call_argument(call, "session_id"));
    if (!terminal || terminal->connected)
        return NULL;
    terminal->connected = true;
    *ends = (struct relay_ends){terminal->sandbox, &terminal->job, &terminal->deleted};
    return terminal;
}

void terminal_release(struct terminal *terminal) {
    if (!terminal)
        return;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    g_hash_table_remove(terminals, terminal->id);
}

bool terminal_may_connect(struct call *call) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    struct terminal *terminal = find_terminal(call, call_argument(call, "session_id"));
    if (!terminal)
        return false;
    if (!call_bears(call, terminal->token))
        return refuse(&call->refusal, 401, "UNAUTHORIZED", "send stream_auth as the bearer token");
    return !terminal->connected ||
           refuse(&call->refusal, 409, "TERMINAL_IN_USE", "the terminal is connected already");
}

struct response *handle_terminal_stream(struct call *call) {
    if (terminal_may_connect(call))
        relay_refuse_handshake(&call->refusal);
    return NULL;
}

struct response *handle_terminal_delete(struct call *call) {
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_terminals();
    struct terminal *terminal = find_terminal(call, call->route.session_id);
    if (!terminal)
        return NULL;
    terminal->deleted = true;
    if (terminal->connected)
        shutdown(terminal->job.channel, SHUT_RDWR);
    else
        g_hash_table_remove(terminals, terminal->id);
    return response_of_json(json_pack("{sb}", "deleted", true));
}

static gboolean is_abandoned(void *id G_GNUC_UNUSED, void *value, void *any_waits) {
    const struct terminal *terminal = value;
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
