#include "screen.h"

#include "miosafs/cli/client/client.h"
#include "miosafs/cli/common/subcommands.h"

#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

struct top_options {
    const char *mount; /* NULL if not given */
    bool once, wants_help;
};

static bool parse_options(int argc, char **argv, struct top_options *options, struct fault *fault) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"once", no_argument, NULL, FIRST_LONG_FLAG},
        {0},
    };
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", long_flags, NULL)) != -1;) {
        if (flag == 'h')
            options->wants_help = true;
        else if (flag == FIRST_LONG_FLAG)
            options->once = true;
        else
            return options_refuse_flag(argv[optind - 1], fault);
    }
    options->mount = argv[optind];
    return argc - optind <= 1 ||
           fault_set(fault, EINVAL, SEE_HELP, "expected top [--once] [MOUNT]");
}

int top_main(int argc, char **argv) {
    struct top_options options = {0};
    struct fault fault;
    if (!parse_options(argc, argv, &options, &fault)) {
        log_failure(&fault);
        return EXIT_USAGE;
    }
    if (options.wants_help)
        return options_print(ACTION_HELP);
    process_open_standard_streams();
    process_raise_descriptor_limit();
    setlocale(LC_CTYPE, "");
    g_autofree char *mount = client_find_mount(options.mount, &fault);
    if (!mount) {
        log_failure(&fault);
        return EXIT_FAILURE;
    }
    bool is_live = !options.once && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    return is_live ? top_run_live(mount) : top_run_once(mount);
}
