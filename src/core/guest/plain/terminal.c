/* A terminal: one of the service's, created by a call and then reached by its own socket. */
#include "miosafs/api/socket.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/exec.h"
#include "miosafs/core/guest/plain/plain.h"
#include "miosafs/core/guest/script.h"

#include <errno.h>

/* The opener gives up after one timeout, but a late answer still names a terminal to delete. */
#define CREATE_TIMEOUTS 8
#define FEEDS_DISPLACED_MAX 3

/* The user's PATH may be in force already. The assignments are in "$@". */
static const char before_login[] =
    "(" SCRIPT_WITH_TOOLS "[ -d /workspace ] || mkdir /workspace) 2>/dev/null; "
    "cd /workspace 2>/dev/null; set -- \"$(" SCRIPT_WITH_TOOLS "command -v env)\" \"$@\"; ";

/* It outlives its close only while a create is under way. */
struct plain_terminal {
    struct guest_job base;
    struct guest_start owner;
    char **argv, **variables; /* NULL once it has started */
    int cols, rows;
    bool use_key, key_allowed, is_closed;
    bool owner_retries; /* so giving up early loses nothing */
    struct api_call *create;
    struct api_socket *socket;
    struct remote *remote;
    struct timer deadline;
    struct waiter own_deleted, feed_deleted;
    int feeds_displaced;
};

static void destroy(struct plain_terminal *terminal) {
    sandbox_unref(terminal->owner.sandbox);
    g_strfreev(terminal->argv);
    g_strfreev(terminal->variables);
    g_free(terminal);
}

static void note(const struct plain_terminal *terminal, const char *state, int code) {
    guest_trace_job(&terminal->owner, "plain", "terminal", state, code);
}

static void end(struct plain_terminal *terminal, const struct fault *fault, struct api_exit exit) {
    note(terminal, "ended", fault ? fault->code : 0);
    terminal->owner.events->ended(
        terminal->owner.context,
        &(struct guest_end){fault, terminal->variables != NULL, exit, .fate = FATE_ENDED});
}

static void on_deadline(void *context) {
    struct plain_terminal *terminal = context;
    struct fault fault;
    if (terminal->create)
        api_call_explain_delay(terminal->create, &fault);
    else if (terminal->socket)
        api_socket_explain_delay(terminal->socket, &fault);
    else
        fault_set(&fault, EDQUOT, "close some", "the organization has too many terminals");
    end(terminal, &fault, (struct api_exit){0});
}

static void on_create_doubted(void *context) {
    struct plain_terminal *terminal = context;
    struct fault fault;
    fault_set(&fault, EIO, "check the network", "the connection to the service fell silent");
    if (terminal->owner_retries && !terminal->is_closed)
        end(terminal, &fault, (struct api_exit){0});
}

static void start_deadline(struct plain_terminal *terminal) {
    timer_start(&terminal->deadline, terminal->owner.sandbox->account->settings.timeout_ms,
                on_deadline, terminal);
}

static void on_opened(void *context) {
    struct plain_terminal *terminal = context;
    timer_stop(&terminal->deadline);
    g_clear_pointer(&terminal->argv, g_strfreev);
    g_clear_pointer(&terminal->variables, g_strfreev);
    note(terminal, "running", 0);
    terminal->owner.events->started(terminal->owner.context);
}

static void on_received(void *context, const void *bytes, size_t size) {
    const struct plain_terminal *terminal = context;
    terminal->owner.events->output(terminal->owner.context, false, bytes, size);
}

static void on_sent(void *context) {
    const struct plain_terminal *terminal = context;
    terminal->owner.events->sent(terminal->owner.context);
}

static void disconnect(struct plain_terminal *terminal, struct waiter *deleted) {
    api_socket_close(g_steal_pointer(&terminal->socket));
    if (deleted && !terminal->remote)
        deleted->wake(deleted, NULL);
    remote_clean_up(g_steal_pointer(&terminal->remote), deleted);
}

static void create(struct plain_terminal *terminal);

static void on_deleted(struct plain_terminal *terminal) {
    if (!terminal->own_deleted.list && !terminal->feed_deleted.list)
        create(terminal);
}

static void on_own_deleted(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    on_deleted(CONTAINER_OF(waiter, struct plain_terminal, own_deleted));
}

static void on_feed_deleted(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    on_deleted(CONTAINER_OF(waiter, struct plain_terminal, feed_deleted));
}

/* At the service's limit on terminals. The refused one may count too, until it is deleted. */
static bool displaces_feed(struct plain_terminal *terminal, const struct fault *refusal) {
    struct sandbox *sandbox = terminal->owner.sandbox;
    terminal->own_deleted.wake = on_own_deleted;
    terminal->feed_deleted.wake = on_feed_deleted;
    if (!api_socket_met_limit(refusal) || ++terminal->feeds_displaced > FEEDS_DISPLACED_MAX ||
        !guest_backends(sandbox)->free_terminal(sandbox, &terminal->feed_deleted))
        return false;
    disconnect(terminal, &terminal->own_deleted);
    start_deadline(terminal);
    return true;
}

static void on_ended(void *context, const struct api_socket_end *how) {
    struct plain_terminal *terminal = context;
    bool is_starting = terminal->variables != NULL;
    struct fault fault;
    if (is_starting && how->credential_refused && !terminal->use_key && terminal->key_allowed) {
        disconnect(terminal, NULL);
        terminal->use_key = true;
        create(terminal);
    } else if (is_starting && !how->fault) {
        fault_set(&fault, EIO, "try again", "the service closed the terminal as it started");
        end(terminal, &fault, how->exit);
    } else if (!is_starting || !displaces_feed(terminal, how->fault)) {
        end(terminal, how->fault, how->exit);
    }
}

static void on_created(void *context, struct api_result *result) {
    static const struct api_socket_events events = {on_opened, on_received, on_sent, on_ended};
    struct plain_terminal *terminal = context;
    struct sandbox *sandbox = terminal->owner.sandbox;
    const struct api_session *session = &result->session;
    terminal->create = NULL;
    terminal->remote = session->id ? remote_announce(sandbox, REMOTE_TERMINAL, session->id) : NULL;
    account_release(sandbox->account);
    if (terminal->is_closed) {
        disconnect(terminal, NULL);
        destroy(terminal);
    } else if (result->fault) {
        end(terminal, result->fault, result->exit);
    } else {
        terminal->use_key |= !session->token;
        terminal->key_allowed = api_session_may_use_key(sandbox->account->api, session);
        terminal->socket = api_socket_open(sandbox->account->api, session, terminal->use_key,
                                           terminal->cols, terminal->rows, &events, terminal);
        start_deadline(terminal);
    }
}

/* The variables travel as arguments, since the service may ignore its own `env` field. */
static char **shell_command(const struct guest_start *start, const char *own_script) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_autoptr(GString) script = g_string_new(NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (char *const *assignment = start->variables; *assignment; assignment++) {
        if (g_str_has_prefix(*assignment, "PATH="))
            continue; /* the login sets it */
        if (g_utf8_validate(*assignment, -1, NULL)) {
            g_strv_builder_add(arguments, *assignment);
            continue;
        }
        g_string_append(script, "set -- \"$@\" ");
        text_append_shell_word(script, *assignment);
        g_string_append(script, "; ");
    }
    g_autofree char *login = script_for_terminal(own_script, start->variables, start->directory);
    g_string_append_printf(script, "%s%s", before_login, login);
    g_autofree char *encoded = exec_encode_script(script->str);
    g_auto(GStrv) words = g_strv_builder_end(arguments);
    g_strv_builder_add_many(argv, "/bin/sh", "-c", encoded, "sh", GUEST_TERM, NULL);
    g_strv_builder_addv(argv, (const char **)words);
    return g_strv_builder_end(argv);
}

static void create(struct plain_terminal *terminal) {
    const struct sandbox *sandbox = terminal->owner.sandbox;
    struct account *account = sandbox->account;
    struct api_terminal wanted = {terminal->cols, terminal->rows, terminal->argv,
                                  terminal->variables};
    struct api_terms terms = {on_created, terminal, account->settings.timeout_ms * CREATE_TIMEOUTS,
                              .reserved = true, .doubted = on_create_doubted};
    note(terminal, "starting", 0);
    account_hold(account);
    terminal->create = api_create_terminal(account->api, sandbox->facts->id, &wanted, &terms);
    start_deadline(terminal);
}

static void write_input(struct guest_job *base, const void *bytes, size_t size) {
    api_socket_write(((struct plain_terminal *)base)->socket, bytes, size);
}

static void resize(struct guest_job *base, int cols, int rows) {
    api_socket_resize(((struct plain_terminal *)base)->socket, cols, rows);
}

static size_t backlog(const struct guest_job *base) {
    return api_socket_backlog(((const struct plain_terminal *)base)->socket);
}

static void hold(struct guest_job *base, bool held) {
    api_socket_set_paused(((struct plain_terminal *)base)->socket, held);
}

/* A create that was already sent is seen through, and its terminal deleted. */
static void close_program(struct guest_job *base, struct waiter *deleted, bool can_wait) {
    struct plain_terminal *terminal = (void *)base;
    note(terminal, "closed", 0);
    terminal->is_closed = true;
    timer_stop(&terminal->deadline);
    waiter_leave(&terminal->own_deleted);
    waiter_leave(&terminal->feed_deleted);
    if (terminal->remote)
        terminal->remote->can_wait = can_wait;
    disconnect(terminal, deleted);
    if (terminal->create)
        api_call_withdraw(terminal->create);
    else
        destroy(terminal);
}

static void close_terminal(struct guest_job *base) {
    close_program(base, NULL, false);
}

static struct guest_job *open_program(const struct guest_start *start, char *const *argv, int cols,
                                      int rows) {
    static const struct job_ops ops = {write_input, resize, .backlog = backlog, .hold = hold,
                                       .close = close_terminal};
    struct plain_terminal *terminal = g_new(struct plain_terminal, 1);
    *terminal = (struct plain_terminal){
        {.ops = &ops}, *start,      g_strdupv((char **)argv), g_strdupv((char **)start->variables),
        cols,          .rows = rows};
    sandbox_ref(start->sandbox);
    create(terminal);
    return &terminal->base;
}

static struct guest_job *open_stream(const struct guest_start *start, char *const *argv, int cols,
                                     int rows) {
    struct guest_job *stream = open_program(start, argv, cols, rows);
    ((struct plain_terminal *)stream)->owner_retries = true;
    return stream;
}

static void ping(struct guest_job *base) {
    api_socket_ping(((struct plain_terminal *)base)->socket);
}

static int64_t silence_ms(const struct guest_job *base) {
    return api_socket_silence_ms(((const struct plain_terminal *)base)->socket);
}

const struct guest_transport plain_transport = {open_stream, close_program, ping, silence_ms};

struct guest_job *plain_open_terminal(const struct guest_start *start,
                                      const struct guest_terminal *wanted) {
    g_auto(GStrv) argv = shell_command(start, wanted->script);
    g_auto(GStrv) variables = script_variables(start->variables);
    struct guest_start own = *start;
    own.variables = variables;
    return open_program(&own, argv, wanted->cols, wanted->rows);
}
