/* For each thing, the choice between a sandbox's channel and the plain path. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/guest/plain/plain.h"
#include "miosafs/core/guest/script.h"
#include "program.h"

#include <errno.h>

static enum channel_mode mode_of(const struct sandbox *sandbox) {
    return sandbox->account->settings.channel;
}

bool channel_is_available(struct sandbox *sandbox, struct fault *fault) {
    if (mode_of(sandbox) == CHANNEL_OFF)
        return fault_set(fault, ENOTSUP, "mount without channel=off",
                         "this needs the channel, which is off");
    const struct channel_verdict *verdict = &channel_of(sandbox)->verdict;
    return !verdict->is_unavailable ||
           fault_set(fault, ENOTSUP, verdict->why.cure,
                     "this needs the channel, which is unavailable: %s", verdict->why.cause);
}

/* As channel_is_available, before a use. */
static bool has_channel(struct sandbox *sandbox, struct fault *fault) {
    struct fault missing;
    if (channel_is_available(sandbox, fault) && !program_is_installed(sandbox->account, &missing))
        channel_mark_unavailable(channel_of(sandbox), &missing);
    return channel_is_available(sandbox, fault);
}

static struct guest_job *open_terminal(const struct guest_start *start, int cols, int rows) {
    struct fault fault;
    bool is_available = has_channel(start->sandbox, &fault);
    if (!is_available && mode_of(start->sandbox) != CHANNEL_REQUIRE)
        return plain_open_terminal(start, cols, rows);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, GUEST_TERM);
    g_strv_builder_addv(builder, (const char **)start->variables);
    g_auto(GStrv) variables = g_environ_unsetenv(g_strv_builder_end(builder), "PATH");
    g_autofree char *login = script_login(start->variables);
    struct guest_start own = *start;
    own.variables = variables;
    struct job_plan plan = {
        ROLE_TERMINAL,
        .frame.fields = {[START_KIND] = KIND_TERMINAL,
                         [START_COLS] = (uint64_t)cols,
                         [START_ROWS] = (uint64_t)rows,
                         [START_SCROLLBACK] = start->sandbox->account->settings.scrollback},
        .directory = GUEST_ROOT,
        .argv = (const char *[]){"/bin/sh", "-c", login, NULL},
    };
    return job_start_on_channel(&own, &plan, is_available ? NULL : &fault);
}

static struct guest_job *start_command(const struct guest_start *start,
                                       const struct guest_script *script) {
    struct fault fault;
    bool is_available = has_channel(start->sandbox, &fault);
    bool needs_channel = start->is_kept || script->has_live_input;
    if (!needs_channel && mode_of(start->sandbox) != CHANNEL_REQUIRE &&
        (!is_available || clock_ms() < channel_of(start->sandbox)->refused_until))
        return plain_start_command(start, script);
    if (!is_available && script->has_live_input && !start->is_kept)
        g_strlcpy(fault.cure, "close stdin before you write cmd", sizeof fault.cure);
    g_autoptr(GString) text = script_clean(script->text);
    g_auto(GStrv) command = script_command(text->str, start->variables);
    g_auto(GStrv) variables = script_variables(start->variables);
    struct guest_start own = *start;
    own.variables = variables;
    struct job_plan plan = {
        ROLE_COMMAND,
        needs_channel,
        .frame.fields = {[START_KIND] = script->is_pipe ? KIND_PIPE : KIND_COMMAND,
                         [START_TIMEOUT_SEC] = (uint64_t)script->timeout_sec,
                         [START_HAS_INPUT] = script->input != NULL},
        .directory = GUEST_ROOT,
        .argv = (const char *const *)command,
        .script = text,
    };
    return job_start_on_channel(&own, &plan, is_available ? NULL : &fault);
}

G_STATIC_ASSERT(GUEST_CONNECTED == WIRE_CONNECTED && GUEST_END_OF_OUTPUT == WIRE_END_OF_OUTPUT);

static struct guest_job *connect_port(const struct guest_start *start, int port) {
    struct fault fault;
    struct job_plan plan = {
        ROLE_SOCKET,
        .needs_channel = true,
        .frame.fields = {[START_KIND] = KIND_SOCKET, [START_PORT] = (uint64_t)port},
        .directory = "",
        .argv = (const char *[]){"", NULL},
    };
    return job_start_on_channel(start, &plan, has_channel(start->sandbox, &fault) ? NULL : &fault);
}

/* A handle cannot move, so files that were opened on the plain path keep all calls there. */
static const struct file_backend *choose_files(struct sandbox *sandbox, enum file_tree tree) {
    bool must = tree == TREE_ROOTFS || mode_of(sandbox) == CHANNEL_REQUIRE;
    return must || (has_channel(sandbox, &(struct fault){0}) &&
                    clock_ms() >= channel_of(sandbox)->refused_until &&
                    !plain_has_open_files(sandbox))
               ? &channel_files
               : &plain_files;
}

static void remove_remote(const struct remote *remote, const struct api_terms *terms) {
    uint64_t id = 0;
    if (remote->kind != REMOTE_JOBS) {
        plain_remove(remote, terms);
        return;
    }
    text_to_id(remote->id, &id);
    has_channel(remote->sandbox, &(struct fault){0});
    query_close(channel_of(remote->sandbox), id, terms);
}

static void append_status(struct sandbox *sandbox, GString *out) {
    const struct channel *channel = channel_find(sandbox);
    if (mode_of(sandbox) == CHANNEL_OFF) {
        text_append_field(out, "channel", "off");
    } else if (channel && channel->verdict.is_unavailable) {
        text_append_field(out, "channel", "unavailable");
        text_append_field(out, "channel_reason", "%s", channel->verdict.why.cause);
    } else {
        text_append_field(out, "channel", "%s", channel ? channel_state_name(channel) : "closed");
    }
}

const struct guest_ops channel_guest = {
    .open_terminal = open_terminal,
    .start_command = start_command,
    .connect = connect_port,
    .files = choose_files,
    .probe = plain_probe,
    .remove = remove_remote,
    .carry = script_carry,
    .has_channel = has_channel,
    .append_status = append_status,
    .recall = job_recall,
    .search = query_search,
    .feed = feed_carry,
    .link = feed_link,
    .make_room = feed_make_room,
    .ask_guest = script_ask_guest,
};
