/* Going to the background, so that the command's status tells whether the mount works. */
#include "miosafs/cli/common/log.h"
#include "miosafs/cli/common/subcommands.h"
#include "miosafs/cli/mount/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t child;
static volatile sig_atomic_t interrupted;

static void pass_on(int number G_GNUC_UNUSED) {
    int code = errno;
    interrupted = true;
    kill(child, SIGTERM);
    errno = code;
}

static void pass_signals_on(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART}, NULL);
    }
}

static int await_mount(int from_child, const char *mount_point) {
    char byte;
    struct stat root;
    bool detached = read(from_child, &byte, 1) == 1;
    int code = detached && stat(mount_point, &root) != 0 ? errno : 0;
    if (detached && code == 0 && !interrupted)
        return EXIT_SUCCESS;
    if (detached)
        kill(child, SIGTERM);
    int status = 0;
    waitpid(child, &status, 0);
    if (!detached && WIFEXITED(status))
        return EXIT_FAILURE; /* it has said why */

    struct fault fault;
    if (interrupted)
        fault_set(&fault, EINTR, "nothing is mounted", "interrupted");
    else
        fault_set(&fault, EIO, "run it with -d to see why", "the mount does not answer: %s",
                  detached ? g_strerror(code) : g_strsignal(WTERMSIG(status)));
    return log_exit(&fault, EXIT_FAILURE);
}

/* The daemon would otherwise hold what the caller left open for its whole life. */
static void close_inherited(int parent) {
    for (int fd = STDERR_FILENO + 1; fd < parent; fd++)
        close(fd);
    closefrom(parent + 1);
}

static int set_up_and_run(const struct options *options, int parent) {
    struct setup setup;
    struct fault fault;
    int status = EXIT_FAILURE;
    if (setup_make(options, &setup, &fault)) {
        if (chdir("/") != 0)
            g_ptr_array_add(setup.warnings, g_strdup("the working directory stays in use"));
        if (parent >= 0)
            close_inherited(parent);
        status = daemon_run(&setup, parent);
    } else {
        log_failure(&fault);
    }
    setup_finish(&setup);
    return status;
}

/* The fork comes before any thread or loop exists. */
int mount_main(const struct options *options) {
    int ends[2];
    if (options->foreground)
        return set_up_and_run(options, -1);
    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0) {
        struct fault fault;
        fault_set(&fault, errno, "check the limits on processes and open files",
                  "cannot start the daemon: %s", g_strerror(errno));
        return log_exit(&fault, EXIT_FAILURE);
    }
    if (child == 0) {
        close(ends[0]);
        return set_up_and_run(options, ends[1]);
    }
    pass_signals_on();
    close(ends[1]);
    return await_mount(ends[0], options->path);
}
