/* A child process, and the server's ends of its descriptors. */
#include "proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void child_init(struct proxy_child *child) {
    const struct pollfd none = {.fd = -1};
    *child = (struct proxy_child){.input = none, .outputs = {none, none}, .control = none};
}

void child_close(struct pollfd *descriptor) {
    if (descriptor->fd >= 0)
        close(descriptor->fd);
    *descriptor = (struct pollfd){.fd = -1};
}

void child_finish(struct proxy_child *child) {
    child_close(&child->input);
    child_close(&child->outputs[0]);
    child_close(&child->outputs[1]);
    child_close(&child->control);
}

/* Sockets, since past a quota of pipes the kernel shrinks all of a user's new ones. */
static bool make_pair(int type, struct pollfd *own, int *other) {
    int pair[2];
    if (socketpair(AF_UNIX, type, 0, pair) != 0)
        return false;
    own->fd = pair[0];
    *other = pair[1];
    return fcntl(own->fd, F_SETFL, O_NONBLOCK) == 0;
}

static void become_child(const int ends[CHILD_CONTROL + 1], pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(CLIENT_FAILED);
    for (int number = 0; number <= CHILD_CONTROL; number++) {
        if (ends[number] >= 0)
            dup2(ends[number], number);
    }
    closefrom(CHILD_CONTROL + 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

pid_t child_fork(struct proxy_child *child, enum child_streams streams) {
    struct pollfd *own[] = {&child->input, &child->outputs[0], &child->outputs[1]};
    int ends[] = {-1, -1, -1, -1};
    int count = streams == CHILD_HAS_STREAMS ? 3 : streams == CHILD_SHARES_STDERR ? 2 : 0;
    bool is_ready = make_pair(SOCK_SEQPACKET, &child->control, &ends[CHILD_CONTROL]);
    for (int number = 0; is_ready && number < count; number++)
        is_ready = make_pair(SOCK_STREAM, own[number], &ends[number]);
    pid_t parent = getpid(), pid = is_ready ? fork() : -1;
    int code = errno;
    if (pid == 0) {
        become_child(ends, parent);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        child_close(&(struct pollfd){.fd = ends[i]});
    if (pid < 0)
        child_finish(child);
    child->pid = MAX(pid, 0);
    errno = code;
    return pid;
}

bool child_is_running(struct proxy_child *child) {
    if (child->pid && waitpid(child->pid, &child->status, WNOHANG) == child->pid)
        child->pid = 0;
    return child->pid != 0;
}
