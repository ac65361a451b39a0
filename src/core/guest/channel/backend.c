/* The channel as a back end: whether a sandbox can have one, and the jobs that it starts. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/script.h"
#include "program.h"

#include <errno.h>

static enum channel_mode mode_of(const struct sandbox *sandbox) {
    return sandbox->account->settings.channel;
}

void channel_mark_unavailable(struct channel *channel, const struct fault *why) {
    struct sandbox *sandbox = channel->sandbox;
    struct fault note;
    fault_set(&note, 0, "terminals and commands take the plain path, and end with a break",
              "the channel is unavailable: %s", why->cause);
    if (fallback_begin(&channel->history.fallback, why->cause, sandbox->resumes, clock_ms()) &&
        mode_of(sandbox) == CHANNEL_AUTO)
        sandbox_report(sandbox, "", &note);
}

bool channel_is_usable(struct sandbox *sandbox, struct fault *fault) {
    if (mode_of(sandbox) == CHANNEL_OFF)
        return fault_set(fault, ENOTSUP, "mount without channel=off",
                         "this needs the channel, which is off");
    struct channel *channel = channel_of(sandbox);
    const struct fallback *fallback = &channel->history.fallback;
    if (!fallback->is_unavailable && !program_is_installed(sandbox->account, fault))
        channel_mark_unavailable(channel, fault);
    return !fallback->is_unavailable ||
           fault_set(fault, ENOTSUP, fallback->why.cure,
                     "this needs the channel, which is unavailable: %s", fallback->why.cause);
}

static enum backend_fit fit(struct sandbox *sandbox, enum guest_work work) {
    if (work == WORK_SCRIPT) /* it is not worth opening the channel for */
        return sandbox->has_open_channel ? FIT_GOOD : FIT_NONE;
    if (mode_of(sandbox) == CHANNEL_REQUIRE)
        return FIT_ONLY;
    if (!channel_is_usable(sandbox, &(struct fault){0}))
        return FIT_NONE;
    /* On the plain path, a terminal would meet the same refusal. */
    bool is_refused = clock_ms() < channel_of(sandbox)->history.refused_until;
    return is_refused && work != WORK_TERMINAL ? FIT_NONE : FIT_GOOD;
}

static struct guest_job *open_terminal(const struct guest_start *start,
                                       const struct guest_terminal *terminal) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, GUEST_TERM);
    g_strv_builder_addv(builder, (const char **)start->variables);
    g_auto(GStrv) variables = g_environ_unsetenv(g_strv_builder_end(builder), "PATH");
    g_autofree char *login =
        script_for_terminal(terminal->script, start->variables, start->directory);
    struct guest_start own = *start;
    own.variables = variables;
    struct job_plan plan = {
        ROLE_TERMINAL,
        .frame.fields = {[START_KIND] = KIND_TERMINAL,
                         [START_COLS] = (uint64_t)terminal->cols,
                         [START_ROWS] = (uint64_t)terminal->rows,
                         [START_SCROLLBACK] = start->sandbox->account->settings.scrollback},
        .directory = GUEST_ROOT,
        .argv = (const char *[]){"/bin/sh", "-c", login, NULL},
    };
    return job_start_on_channel(&own, &plan, NULL);
}

static struct guest_job *start_command(const struct guest_start *start,
                                       const struct guest_script *script) {
    struct fault fault;
    bool is_available = channel_is_usable(start->sandbox, &fault);
    if (!is_available && script->has_live_input && !start->is_kept)
        g_strlcpy(fault.cure, "close stdin before you write cmd", sizeof fault.cure);
    g_autoptr(GString) text = script_clean(script->text);
    g_auto(GStrv) command = script_command(text->str, start->variables, start->directory);
    g_auto(GStrv) variables = script_variables(start->variables);
    struct guest_start own = *start;
    own.variables = variables;
    struct job_plan plan = {
        ROLE_COMMAND,
        .needs_channel = start->is_kept || script->has_live_input,
        .frame.fields = {[START_KIND] = script->is_pipe ? KIND_PIPE : KIND_COMMAND,
                         [START_TIMEOUT_SEC] = (uint64_t)script->timeout_sec,
                         [START_HAS_INPUT] = script->input != NULL,
                         [START_DRAINS] = script->drains},
        .directory = GUEST_ROOT,
        .argv = (const char *const *)command,
        .script = text,
    };
    return job_start_on_channel(&own, &plan, is_available ? NULL : &fault);
}

struct guest_job *channel_open_socket(const struct guest_start *start,
                                      const struct guest_socket *socket) {
    bool is_to_loopback = !socket->name && !socket->listens && !socket->listener;
    struct job_plan plan = {
        ROLE_SOCKET,
        .needs_channel = true,
        .frame.fields = {[START_KIND] = KIND_SOCKET,
                         [START_PORT] = (uint64_t)socket->port,
                         [START_LISTENS] = socket->listens,
                         [START_LISTENER] = socket->listener},
        .directory = socket->name ? socket->name : "",
        .argv = (const char *[]){"", NULL},
        .version = is_to_loopback ? 0 : WIRE_VERSION_OF_SSH,
    };
    return job_start_on_channel(start, &plan, NULL);
}

void channel_await_use(struct sandbox *sandbox, struct waiter *waiter) {
    waitlist_add(&channel_of(sandbox)->wanted, waiter);
}

static void remove_remote(const struct remote *remote, const struct api_terms *terms) {
    uint64_t id = 0;
    text_to_id(remote->id, &id);
    query_close(channel_of(remote->sandbox), id, terms);
}

const struct guest_backend channel_backend = {
    fit, open_terminal, start_command, script_exec, remove_remote, &channel_files,
};

void channel_append_status(struct sandbox *sandbox, GString *out) {
    const struct channel *channel = channel_find(sandbox);
    enum channel_state state = channel ? channel->state : CHANNEL_CLOSED;
    if (mode_of(sandbox) == CHANNEL_OFF) {
        text_append_field(out, "channel", "off");
    } else if (channel && channel->history.fallback.is_unavailable) {
        text_append_field(out, "channel", "unavailable");
        text_append_field(out, "channel_reason", "%s", channel->history.fallback.why.cause);
    } else {
        bool waits = state == CHANNEL_ASLEEP || state == CHANNEL_IDLE;
        text_append_field(out, "channel", "%s",
                          channel_state_name(waits ? CHANNEL_RECONNECTING : state));
    }
}
