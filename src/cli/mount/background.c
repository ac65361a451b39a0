#include "background.h"

#include "miosafs/cli/common/log.h"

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
    log_failure(&fault);
    return EXIT_FAILURE;
}

bool background_fork(const char *mount_point, int *parent, int *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0) {
        struct fault fault;
        fault_set(&fault, errno, "check the limits on processes and open files",
                  "cannot start the daemon: %s", g_strerror(errno));
        log_failure(&fault);
        *status = EXIT_FAILURE;
        return false;
    }
    if (child == 0) {
        close(ends[0]);
        *parent = ends[1];
        return true;
    }
    pass_signals_on();
    close(ends[1]);
    *status = await_mount(ends[0], mount_point);
    close(ends[0]);
    return false;
}

void background_close_inherited(int parent) {
    for (int fd = STDERR_FILENO + 1; fd < parent; fd++)
        close(fd);
    closefrom(parent + 1);
}

bool background_detach(int parent) {
    /* Not before the mount: autofs lets only its own process group touch the mount point. */
    setsid();
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(nowhere, stream);
    close(nowhere);
    bool heard = write(parent, "", 1) == 1;
    close(parent);
    return heard;
}
