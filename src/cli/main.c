#include "miosafs/cli/check/check.h"
#include "miosafs/cli/client/attach/attach.h"
#include "miosafs/cli/client/run/run.h"
#include "miosafs/cli/client/top/top.h"
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/mount/background.h"
#include "miosafs/cli/mount/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define EXIT_USAGE 2
/* Enough for every terminal and command. libwebsockets spends 16 bytes on each, used or not. */
#define DESCRIPTORS_MAX 32768

/* A closed one would lend its number to a socket, or to a command's file. */
static void open_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

static void raise_descriptor_limit(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, DESCRIPTORS_MAX);
    setrlimit(RLIMIT_NOFILE, &files);
}

static void prepare_process(void) {
    open_standard_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    g_setenv("UV_THREADPOOL_SIZE", "8", TRUE);
    raise_descriptor_limit();
}

static int run_mount(const struct options *options) {
    prepare_process();
    int parent = -1, status = EXIT_FAILURE;
    if (!options->foreground && !background_fork(options->path, &parent, &status))
        return status;
    struct setup setup;
    struct fault fault;
    if (setup_make(options, &setup, &fault)) {
        if (chdir("/") != 0)
            g_ptr_array_add(setup.warnings, g_strdup("the working directory stays in use"));
        if (parent >= 0)
            background_close_inherited(parent);
        status = daemon_run(&setup, parent);
    } else {
        log_failure(&fault);
    }
    setup_finish(&setup);
    return status;
}

static int print(const char *text) {
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int print_help(void) {
    g_autofree char *help = options_help();
    return print(help);
}

static int run_command(int argc, char **argv) {
    struct run_options options;
    struct fault fault;
    if (!run_options_parse(argc, argv, &options, &fault)) {
        log_failure(&fault);
        return RUN_FAILED;
    }
    if (options.wants_help)
        return print_help();
    open_standard_streams();
    return run_main(&options);
}

static int top_command(int argc, char **argv) {
    struct top_options options;
    struct fault fault;
    if (!top_options_parse(argc, argv, &options, &fault)) {
        log_failure(&fault);
        return EXIT_USAGE;
    }
    if (options.wants_help)
        return print_help();
    open_standard_streams();
    raise_descriptor_limit();
    return top_main(&options);
}

static int act(const struct options *options) {
    switch (options->action) {
    case ACTION_HELP:
        return print_help();
    case ACTION_VERSION:
        return print("miosafs " MIOSAFS_VERSION "\n");
    case ACTION_ATTACH:
        return attach_main(options->path);
    case ACTION_CHECK:
        prepare_process();
        return check_main(options);
    default:
        return run_mount(options);
    }
}

int main(int argc, char **argv) {
    log_init();
    /* No source has these names. The rest is the command's, so the mount's flags do not apply. */
    if (argc > 1 && g_str_equal(argv[1], "run"))
        return run_command(argc - 1, argv + 1);
    if (argc > 1 && g_str_equal(argv[1], "top"))
        return top_command(argc - 1, argv + 1);
    struct options options;
    struct fault fault;
    int status = EXIT_USAGE;
    if (options_parse(argc, argv, &options, &fault))
        status = act(&options);
    else
        log_failure(&fault);
    options_finish(&options);
    return status;
}
