#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int act(const struct options *options) {
    if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
        return options_print(options->action);
    process_open_standard_streams();
    process_raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    g_setenv("UV_THREADPOOL_SIZE", "8", TRUE);
    return options->action == ACTION_CHECK ? check_main(options) : mount_main(options);
}

/* The ssh server is a program of its own, so that no mount loads libssh. */
static int ssh_config_main(int argc, char **argv) {
    g_autofree char *program = process_find_sibling("miosafs-ssh");
    struct fault fault;
    if (argc == 2 && (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")))
        return options_print(ACTION_HELP);
    if (argc > 1) {
        fault_set(&fault, EINVAL, SEE_HELP, "ssh-config takes no arguments");
        return log_exit(&fault, EXIT_USAGE);
    }
    execl(program, program, "config", (char *)NULL);
    fault_set(&fault, errno, "install it beside miosafs", "%s: %s", program, g_strerror(errno));
    return log_exit(&fault, EXIT_FAILURE);
}

int main(int argc, char **argv) {
    log_init();
    /* No source has these names. The rest is the command's, so the mount's flags do not apply. */
    static const struct {
        const char *name;
        int (*main)(int argc, char **argv);
    } clients[] = {{"attach", attach_main},
                   {"run", run_main},
                   {"ssh-config", ssh_config_main},
                   {"top", top_main}};
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(clients); i++) {
        if (g_str_equal(argv[1], clients[i].name))
            return clients[i].main(argc - 1, argv + 1);
    }
    struct options options;
    struct fault fault;
    bool is_valid = options_parse(argc, argv, &options, &fault);
    int status = is_valid ? act(&options) : log_exit(&fault, EXIT_USAGE);
    options_finish(&options);
    return status;
}
