#include "miosafs/cli/attach.h"
#include "miosafs/cli/background.h"
#include "miosafs/cli/daemon.h"
#include "miosafs/cli/log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define EXIT_USAGE 2
/* Enough for every terminal and command. libwebsockets spends 16 bytes on each, used or not. */
#define DESCRIPTORS_MAX 32768

static void prepare_process(void) {
    /* A closed standard stream would lend its number to a socket. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    g_setenv("UV_THREADPOOL_SIZE", "8", TRUE);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, DESCRIPTORS_MAX);
    setrlimit(RLIMIT_NOFILE, &files);
}

static int run_mount(const struct options *options) {
    prepare_process();
    int parent = -1, status = EXIT_FAILURE;
    if (!options->foreground && !background_fork(options->path, &parent, &status))
        return status;
    struct plan plan;
    struct fault fault;
    if (plan_make(options, &plan, &fault)) {
        if (chdir("/") != 0)
            g_ptr_array_add(plan.warnings, g_strdup("the working directory stays in use"));
        if (parent >= 0)
            background_close_inherited(parent);
        status = daemon_run(&plan, parent);
    } else {
        log_failure(&fault);
    }
    plan_finish(&plan);
    return status;
}

static int print(const char *text) {
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int act(const struct options *options) {
    g_autofree char *help = NULL;
    switch (options->action) {
    case ACTION_HELP:
        help = options_help();
        return print(help);
    case ACTION_VERSION:
        return print("miosafs " MIOSAFS_VERSION "\n");
    case ACTION_ATTACH:
        return attach_main(options->path);
    default:
        return run_mount(options);
    }
}

int main(int argc, char **argv) {
    log_init();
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
