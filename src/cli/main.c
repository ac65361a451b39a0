#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"

#include <signal.h>

static int act(const struct options *options) {
    if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
        return options_print(options->action);
    if (options->action == ACTION_ATTACH)
        return attach_main(options->path);
    process_open_standard_streams();
    process_raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    g_setenv("UV_THREADPOOL_SIZE", "8", TRUE);
    return options->action == ACTION_CHECK ? check_main(options) : mount_main(options);
}

int main(int argc, char **argv) {
    log_init();
    /* No source has these names. The rest is the command's, so the mount's flags do not apply. */
    if (argc > 1 && g_str_equal(argv[1], "run"))
        return run_main(argc - 1, argv + 1);
    if (argc > 1 && g_str_equal(argv[1], "top"))
        return top_main(argc - 1, argv + 1);
    struct options options;
    struct fault fault;
    bool is_valid = options_parse(argc, argv, &options, &fault);
    int status = is_valid ? act(&options) : log_exit(&fault, EXIT_USAGE);
    options_finish(&options);
    return status;
}
