/* Starting a terminal: wake the sandbox, read its env, create a session, connect. */
#include "miosafs/base/text.h"
#include "miosafs/core/env.h"
#include "miosafs/core/guest.h"
#include "miosafs/core/lifecycle.h"
#include "terminal_private.h"

#include <errno.h>

/* The opener gives up after one timeout, but a late answer still names a terminal to delete. */
#define CREATE_TIMEOUTS 8

/* libtsm, which draws `screen`, lacks sequences that xterm's entry promises. */
#define TERM "TERM=screen-256color"

/*
 * The user's PATH may lack the shell, and may be in force already. Most systems' /etc/profile
 * replaces PATH, so there the user's is set after the login.
 */
static const char start_shell[] =
    "cd /workspace 2>/dev/null; "
    "for v; do case $v in PATH=*) PATH=$PATH:/usr/bin:/bin;; esac; done; "
    "s=$(command -v bash || command -v sh); "
    "for v; do case $v in PATH=*) grep -qs PATH= /etc/profile && "
    "exec env \"$@\" \"$s\" -lc 'export \"$1\"; exec \"$0\"' \"$s\" \"$v\";; esac; done; "
    "exec env \"$@\" \"$s\" -l";

struct launch {
    struct terminal *terminal; /* NULL once it has let go */
    struct sandbox *sandbox;
    bool may_wake; /* until it has been tried */
    bool use_key, key_allowed;
    struct waiter step;
    struct api_call *create;
    struct timer deadline;
};

static void destroy(struct launch *launch) {
    sandbox_unref(launch->sandbox);
    g_free(launch);
}

void launch_end(struct launch *launch) {
    if (!launch)
        return;
    launch->terminal = NULL;
    waiter_leave(&launch->step);
    timer_stop(&launch->deadline);
    if (launch->create)
        api_call_withdraw(launch->create);
    else
        destroy(launch);
}

static void on_deadline(void *context) {
    struct launch *launch = context;
    struct fault fault;
    if (launch->create)
        api_call_explain_delay(launch->create, &fault);
    else
        api_socket_explain_delay(launch->terminal->socket, &fault);
    terminal_fail(launch->terminal, &fault);
}

static void start_deadline(struct launch *launch) {
    timer_start(&launch->deadline, launch->sandbox->account->settings.timeout_ms, on_deadline,
                launch);
}

static void wake_sandbox(struct launch *launch);

static void fail_or_wake(struct launch *launch, const struct fault *fault) {
    if (fault->code == EHOSTDOWN || fault->code == ENOENT)
        sandbox_distrust_facts(launch->sandbox);
    if (fault->code == EHOSTDOWN && launch->may_wake)
        wake_sandbox(launch);
    else
        terminal_fail(launch->terminal, fault);
}

static void on_created(void *context, struct api_result *result) {
    struct launch *launch = context;
    struct terminal *terminal = launch->terminal;
    struct account *account = launch->sandbox->account;
    const struct api_session *session = &result->session;
    struct remote *remote =
        session->id ? remote_track(launch->sandbox, REMOTE_TERMINAL, session->id) : NULL;
    launch->create = NULL;
    account_release(account);
    if (!terminal || result->fault) {
        remote_reap(remote, NULL);
        if (terminal)
            fail_or_wake(launch, result->fault);
        else
            destroy(launch);
        return;
    }
    launch->use_key |= !session->token;
    launch->key_allowed = api_session_may_use_key(account->api, session);
    terminal->remote = remote;
    terminal->socket = api_socket_open(account->api, session, launch->use_key, terminal->size.cols,
                                       terminal->size.rows, &terminal_socket_events, terminal);
    start_deadline(launch);
}

/* The variables travel as arguments, since the service may ignore its own `env` field. */
static char **shell_command(char *const *assignments) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_autoptr(GString) script = g_string_new(NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (char *const *assignment = assignments; *assignment; assignment++) {
        if (g_utf8_validate(*assignment, -1, NULL)) {
            g_strv_builder_add(arguments, *assignment);
            continue;
        }
        g_string_append(script, "set -- \"$@\" ");
        text_append_shell_word(script, *assignment);
        g_string_append(script, "; ");
    }
    g_autofree char *encoded = guest_encode_script(g_string_append(script, start_shell)->str);
    g_auto(GStrv) words = g_strv_builder_end(arguments);
    g_strv_builder_add_many(argv, "/bin/sh", "-c", encoded, "sh", TERM, NULL);
    g_strv_builder_addv(argv, (const char **)words);
    return g_strv_builder_end(argv);
}

static void create_session(struct launch *launch) {
    struct sandbox *sandbox = launch->sandbox;
    struct account *account = sandbox->account;
    struct terminal_size size = launch->terminal->size;
    g_auto(GStrv) assignments = env_assignments(sandbox_env(sandbox));
    g_auto(GStrv) argv = shell_command(assignments);
    account_hold(account);
    launch->create =
        api_create_terminal(account->api, sandbox->facts->id,
                            &(struct api_terminal){size.cols, size.rows, argv, assignments},
                            &(struct api_terms){
                                .done = on_created,
                                .context = launch,
                                .timeout_ms = account->settings.timeout_ms * CREATE_TIMEOUTS,
                                .reserved = true,
                            });
    start_deadline(launch);
}

static void on_env_loaded(struct waiter *step, const struct fault *fault) {
    struct launch *launch = CONTAINER_OF(step, struct launch, step);
    if (fault)
        terminal_fail(launch->terminal, fault);
    else
        create_session(launch);
}

static void on_state_known(struct waiter *step, const struct fault *fault) {
    struct launch *launch = CONTAINER_OF(step, struct launch, step);
    struct fault asleep;
    if (fault || !sandbox_is_running(launch->sandbox, &asleep)) {
        terminal_fail(launch->terminal, fault ? fault : &asleep);
        return;
    }
    step->wake = on_env_loaded;
    env_load(sandbox_env(launch->sandbox), step);
}

static void wake_sandbox(struct launch *launch) {
    timer_stop(&launch->deadline);
    launch->may_wake = false;
    launch->step.wake = on_state_known;
    lifecycle_change(launch->sandbox, API_RESUME, 0, &launch->step);
}

void launch_refused(struct launch *launch, const struct api_socket_end *end) {
    struct terminal *terminal = launch->terminal;
    struct fault fault;
    if (end->fault)
        fault = *end->fault;
    else
        fault_set(&fault, EIO, "try again", "the service closed the terminal as it started");
    bool try_key = end->credential_refused && !launch->use_key && launch->key_allowed;
    api_socket_close(g_steal_pointer(&terminal->socket));
    remote_reap(g_steal_pointer(&terminal->remote), NULL);
    launch->use_key |= try_key;
    if (try_key)
        create_session(launch);
    else
        fail_or_wake(launch, &fault);
}

void launch_start(struct terminal *terminal, bool may_wake) {
    struct sandbox *sandbox = terminal->sandbox;
    struct launch *launch = terminal->launch = g_new(struct launch, 1);
    *launch = (struct launch){
        .terminal = terminal,
        .sandbox = sandbox_ref(sandbox),
        .may_wake = may_wake,
        .step.wake = on_state_known,
    };
    /* One that may wake trusts an old "running": if that is wrong, the create says so. */
    if (!may_wake)
        sandbox_refresh(sandbox, SEEN_RUNNING_REFRESH_MS, true, &launch->step);
    else if (sandbox->phase == SANDBOX_RUNNING)
        on_state_known(&launch->step, NULL);
    else
        wake_sandbox(launch);
}
