/* miosafs-ssh: the ProxyCommand that `miosafs ssh-config` names. Users' configs hold its words. */
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "proxy.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define DOMAIN ".miosa"

static const char usage[] =
    "miosafs-ssh " MIOSAFS_VERSION "\n"
    "\n"
    "ssh runs this to reach a sandbox. It is of no use by hand. See SSH in miosafs(1).\n";

static void *relay_input(void *socket) {
    client_copy(STDIN_FILENO, GPOINTER_TO_INT(socket));
    shutdown(GPOINTER_TO_INT(socket), SHUT_WR);
    return NULL;
}

/*
 * libssh needs one socket, and a ProxyCommand has two pipes. The signals of ssh's terminal are not
 * meant for this process, which may serve a master connection in the background.
 */
G_GNUC_NORETURN static void relay(int socket) {
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    g_thread_new("input", relay_input, GINT_TO_POINTER(socket));
    client_copy(socket, STDOUT_FILENO);
    _exit(0);
}

/* Returns in a process of its own, which outlives ssh for as long as it has work to end. */
static int leave_relay_behind(struct fault *fault) {
    int pair[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 ? fork() : -1;
    if (pid < 0) {
        fault_set(fault, errno, "try again", "the ssh server cannot start: %s", g_strerror(errno));
        return -1;
    }
    close(pair[pid > 0]);
    if (pid > 0)
        relay(pair[0]);
    setsid();
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    process_open_standard_streams();
    /* Children pass on only the signals that are not ignored. */
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    return pair[1];
}

/* ssh gives `host` in lower case. `typed` has the name's own case, unless it is an alias. */
static char *find_sandbox(const char *host, const char *typed, struct fault *fault) {
    g_autofree char *name = g_strdup(g_ascii_strcasecmp(host, typed) == 0 ? typed : host);
    g_autofree char *directory = NULL;
    if (g_str_has_suffix(name, DOMAIN))
        name[strlen(name) - strlen(DOMAIN)] = '\0';
    if (*name != '.' && !strchr(name, '/'))
        return client_find_sandbox(name, &directory, fault);
    fault_set(fault, EINVAL, "give NAME" DOMAIN, "%s is no sandbox's name", name);
    return NULL;
}

static int serve(const char *key_directory, const char *host, const char *typed) {
    struct fault fault, refusal;
    signal(SIGPIPE, SIG_IGN);
    process_raise_descriptor_limit();
    int socket = leave_relay_behind(&fault);
    ssh_key key = socket >= 0 ? host_load_key(key_directory, &fault) : NULL;
    if (!key)
        return log_exit(&fault, CLIENT_FAILED);
    g_autofree char *sandbox = find_sandbox(host, typed, &refusal);
    return proxy_serve(socket, key, sandbox, sandbox ? NULL : &refusal);
}

int main(int argc, char **argv) {
    const char *role = argc > 1 ? argv[1] : "";
    struct fault fault;
    log_init();
    process_open_standard_streams();
    if (g_str_equal(role, "serve") && argc == 5)
        return serve(argv[2], argv[3], argv[4]);
    if (g_str_equal(role, "config") && argc == 2)
        return host_print_config(&fault) ? EXIT_SUCCESS : log_exit(&fault, EXIT_FAILURE);
    fputs(usage, stdout);
    return g_str_equal(role, "--help") || g_str_equal(role, "--version") ? EXIT_SUCCESS
                                                                         : EXIT_USAGE;
}
