#include "miosafs/guest/holder.h"
#include "miosafs/guest/home.h"
#include "miosafs/guest/job.h"
#include "miosafs/guest/processes.h"
#include "miosafs/guest/roles.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long it waits for the bridge that started it. */
#define FIRST_BRIDGE_MS 3000
#define REPAIR_MS 1000

static struct fd_watch listener;
static struct alarm first_bridge, next_repair;
static bool was_active; /* since the last repair */

static void on_connection(struct fd_watch *watch) {
    int socket = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    alarm_clear(&first_bridge);
    if (socket >= 0)
        peer_accept(socket);
    else if (errno == EMFILE || errno == ENFILE) /* until the next repair */
        watch_set(watch, 0);
}

static void on_child(struct fd_watch *watch) {
    struct signalfd_siginfo signal;
    if (read(watch->fd, &signal, sizeof signal) <= 0)
        return;
    jobs_reap();
    int socket = holder_socket_call_back(&signal);
    if (socket < 0)
        return;
    alarm_clear(&first_bridge);
    peer_accept(socket);
}

/* Puts back what a cleaner has removed. It runs after activity, and while any job has files. */
static void repair(struct alarm *alarm) {
    if (!holder_socket_is_intact()) {
        watch_close(&listener);
        listener.fd = holder_socket_listen();
    }
    watch_set(&listener, EPOLLIN);
    if (was_active)
        survivors_add_descendants();
    was_active = false;
    if (jobs_repair())
        alarm_set(alarm, REPAIR_MS, repair);
}

int holder_main(void) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* A script may signal its parent, and all other jobs would end with that. */
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGHUP,  SIGINT, SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    spawn_raise_limits();
    struct fd_watch signals = {signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC), on_child, 0};
    listener = (struct fd_watch){holder_socket_listen(), on_connection, 0};
    if ((listener.fd < 0 && errno == EWOULDBLOCK) || signals.fd < 0 || chdir("/") != 0)
        return EXIT_FAILURE;
    home_inherit_epoch();
    jobs_load();
    if (dup2(STDIN_FILENO, STDOUT_FILENO) < 0)
        return EXIT_FAILURE;
    watch_set(&listener, EPOLLIN);
    watch_set(&signals, EPOLLIN);
    alarm_set(&first_bridge, FIRST_BRIDGE_MS, NULL);
    while (alarm_is_set(&first_bridge) || peers_remain() || jobs_remain()) {
        if (loop_turn())
            was_active = true;
        if (was_active && !alarm_is_set(&next_repair))
            alarm_set(&next_repair, REPAIR_MS, repair);
        peers_flush();
    }
    survivors_add_descendants();
    holder_socket_remove();
    home_leave_epoch();
    return EXIT_SUCCESS;
}
