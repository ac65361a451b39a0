/* A session: what its client asks for, and the child that runs that. */
#include "miosafs/base/text.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/ssh/sftp/sftp.h"
#include "miosafs/core/env/syntax.h"
#include "proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLES_MAX 256
#define DEFAULT_SIZE ((struct terminal_size){80, 24})

/* It is found in a subshell, since the user's variables may have the same names. */
static const char find_shell[] =
    "export SHELL=\"$(exec 2>/dev/null; PATH=$PATH:/usr/bin:/bin\n"
    "while read -r x me id; do [ \"$x\" = Uid: ] && break; done </proc/self/status\n"
    "while IFS=: read -r x x id x x x shell; do case $id:$shell in *nologin|*false) ;;\n"
    "\"$me\":*) [ -x \"$shell\" ] && echo \"$shell\" && exit;; esac; done </etc/passwd\n"
    "command -v bash || command -v sh)\"\n"
    "unset SHLVL; exec \"$SHELL\"";

static bool set_variable(struct proxy_channel *channel, const char *name, const char *value) {
    if (channel->state != PROXY_IDLE || !env_name_is_valid(name) ||
        (channel->variables && g_strv_length(channel->variables) >= VARIABLES_MAX))
        return false;
    channel->variables = g_environ_setenv(channel->variables, name, value, TRUE);
    return true;
}

static void tell(const struct proxy_channel *channel, struct attach_message message) {
    send(channel->child.control.fd, &message, sizeof message, 0);
}

/* libssh would have callbacks take these, which cannot go together with answers that wait. */
G_GNUC_BEGIN_IGNORE_DEPRECATIONS
static void resize(struct proxy_channel *channel, ssh_message request) {
    int cols = ssh_message_channel_request_pty_width(request);
    int rows = ssh_message_channel_request_pty_height(request);
    channel->size = cols > 0 && rows > 0
                        ? (struct terminal_size){CLAMP(cols, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX),
                                                 CLAMP(rows, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX)}
                        : DEFAULT_SIZE;
    if (channel->state == PROXY_FLOWING)
        tell(channel, (struct attach_message){.size = channel->size});
}

static bool take_terminal(struct proxy_channel *channel, ssh_message request) {
    const char *term = ssh_message_channel_request_pty_term(request);
    if (!set_variable(channel, "TERM", *term ? term : "dumb"))
        return false;
    channel->kind = PROXY_TERMINAL;
    resize(channel, request);
    return true;
}
G_GNUC_END_IGNORE_DEPRECATIONS

static bool queue(struct proxy_channel *channel, const char *command) {
    if (channel->state != PROXY_IDLE)
        return false;
    channel->command = g_strdup(command);
    channel->state = PROXY_QUEUED;
    return true;
}

bool session_take_request(struct proxy_channel *channel, ssh_message request) {
    switch (ssh_message_subtype(request)) {
    case SSH_CHANNEL_REQUEST_ENV:
        return set_variable(channel, ssh_message_channel_request_env_name(request),
                            ssh_message_channel_request_env_value(request));
    case SSH_CHANNEL_REQUEST_PTY:
        return take_terminal(channel, request);
    case SSH_CHANNEL_REQUEST_WINDOW_CHANGE:
        if (channel->kind == PROXY_TERMINAL)
            resize(channel, request);
        return true;
    case SSH_CHANNEL_REQUEST_SHELL:
        return queue(channel, NULL);
    case SSH_CHANNEL_REQUEST_EXEC:
        return queue(channel, ssh_message_channel_request_command(request));
    case SSH_CHANNEL_REQUEST_SUBSYSTEM:
        if (!g_str_equal(ssh_message_channel_request_subsystem(request), "sftp") ||
            !queue(channel, NULL))
            return false;
        channel->kind = PROXY_SFTP;
        return true;
    case SSH_CHANNEL_REQUEST_UNKNOWN:
        /*
         * libssh hides its name. Without a terminal, OpenSSH has only one such request: nobody
         * reads the output any more, as after `ssh box.miosa yes | head`.
         */
        if (channel->kind == PROXY_COMMAND && proxy_serves_openssh(channel->proxy))
            child_close(&channel->child.outputs[0]);
        return false;
    default:
        return false;
    }
}

/* As in a terminal, a PATH in `env` holds even where the login would replace it. */
static const char *login_flags(const char *sandbox) {
    g_autofree char *env = client_read(client_open(AT_FDCWD, sandbox, "env", O_RDONLY));
    return env && g_regex_match_simple("^PATH=", env, G_REGEX_MULTILINE | G_REGEX_RAW, 0)
               ? " -lc 'PATH=$1; exec \"$0\"' \"$SHELL\" \"$PATH\""
               : " -l";
}

static char *make_script(const char *sandbox, const char *command) {
    GString *script = g_string_new(find_shell);
    if (command)
        text_append_shell_word(g_string_append(script, " -c "), command);
    else
        g_string_append(script, login_flags(sandbox));
    return g_string_free(g_string_append_c(script, '\n'), FALSE);
}

static int serve(const struct proxy_channel *channel) {
    const char *sandbox = channel->proxy->sandbox;
    if (channel->kind == PROXY_SFTP)
        return sftp_serve(sandbox);
    bool is_login = channel->kind == PROXY_TERMINAL && !channel->command;
    g_autofree char *script = is_login ? NULL : make_script(sandbox, channel->command);
    /* What sshd sets where it has no socket. bash reads ~/.bashrc for a command if it sees them. */
    g_auto(GStrv) variables = g_environ_setenv(
        g_environ_setenv(g_strdupv(channel->variables), "SSH_CLIENT", "UNKNOWN 65535 65535", TRUE),
        "SSH_CONNECTION", "UNKNOWN 65535 UNKNOWN 65535", TRUE);
    struct client_start start = {script, .variables = variables};
    if (channel->kind == PROXY_COMMAND)
        return run_command(&(struct run_request){start, sandbox, .client = CHILD_CONTROL});
    g_autofree char *file = g_build_filename(sandbox, "pty", "new", NULL);
    return attach_terminal(&(struct attach_request){
        start, file, .is_fresh = true, .messages = CHILD_CONTROL, .size = channel->size});
}

void session_start(struct proxy_channel *channel) {
    const char *agent = NULL;
    if (channel->proxy->requests.length > 0 ||
        (channel->wants_agent && !reverse_agent(channel->proxy, &agent))) {
        reverses_allow_waking(channel->proxy);
        return;
    }
    if (agent)
        channel->variables = g_environ_setenv(channel->variables, "SSH_AUTH_SOCK", agent, TRUE);
    channel->state = PROXY_FLOWING;
    pid_t pid = child_fork(&channel->child, CHILD_HAS_STREAMS);
    if (pid == 0)
        _exit(serve(channel));
    if (pid > 0)
        return;
    g_autofree char *line =
        g_strdup_printf("miosafs: no session can start: %s\n", g_strerror(errno));
    g_byte_array_append(channel->output, (guint8 *)line, (guint)strlen(line));
    channel->output_is_stderr = true;
    channel->child.status = W_EXITCODE(CLIENT_FAILED, 0);
}

/* A command's child passes them on, as `miosafs run` does. */
void session_send_signals(struct proxy_channel *channel) {
    for (int number = 1; channel->signals && channel->child.pid; number++) {
        if (!(channel->signals & 1U << number))
            continue;
        channel->signals &= ~(1U << number);
        if (channel->kind == PROXY_TERMINAL)
            tell(channel, (struct attach_message){.signal = number});
        else
            kill(channel->child.pid, number);
    }
}

void session_send_status(struct proxy_channel *channel) {
    int status = channel->child.status;
    if (WIFEXITED(status))
        ssh_channel_request_send_exit_status(channel->ssh, WEXITSTATUS(status));
    else
        ssh_channel_request_send_exit_signal(channel->ssh, sigabbrev_np(WTERMSIG(status)), 0, "",
                                             "");
}
