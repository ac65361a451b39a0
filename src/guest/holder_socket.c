#include "miosafs/guest/holder.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define CALL_BACK_MS 50
#define ANY_PROCESS (-1)
/* The kernel names a socket that is bound to nothing with a NUL and this many hex digits. */
#define AUTOBIND_DIGITS 5

static int lock = -1;
static struct sockaddr_un own_address;
static ino_t own_inode;

static bool find_address(size_t rank, struct sockaddr_un *address) {
    const char *path = home_path(HOME_FOR_NOW, rank, false, "holder");
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return path && snprintf(address->sun_path, sizeof address->sun_path, "%s", path) > 0;
}

static int drop(int fd) {
    close(fd);
    return -1;
}

static int listen_at(const struct sockaddr_un *address, size_t size) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return bind(fd, (const void *)address, (socklen_t)size) == 0 && listen(fd, SOMAXCONN) == 0
               ? fd
               : drop(fd);
}

static int connect_to(const struct sockaddr_un *address, size_t size, int flags) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    return connect(fd, (const void *)address, (socklen_t)size) == 0 ? fd : drop(fd);
}

/* From this user, and that process unless it is ANY_PROCESS. Anyone can use an abstract address. */
static int keep_if_from(int fd, pid_t pid) {
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
                   (pid == ANY_PROCESS || peer.pid == pid) && peer.uid == geteuid()
               ? fd
               : drop(fd);
}

/* The lock decides between holders that start at the same moment. */
int holder_socket_listen(void) {
    own_inode = 0;
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *directory = home_path(HOME_FOR_NOW, rank, true, "");
        close(lock);
        lock = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            return -1;
        if (!find_address(rank, &own_address))
            continue;
        unlink(own_address.sun_path);
        struct stat status;
        int fd = listen_at(&own_address, sizeof own_address);
        if (fd < 0)
            continue;
        own_inode = stat(own_address.sun_path, &status) == 0 ? status.st_ino : 0;
        return fd;
    }
    errno = ENOSPC;
    return -1;
}

bool holder_socket_is_intact(void) {
    struct stat status;
    return stat(own_address.sun_path, &status) == 0 && status.st_ino == own_inode;
}

void holder_socket_remove(void) {
    if (holder_socket_is_intact())
        unlink(own_address.sun_path);
}

int holder_socket_call_back(const struct signalfd_siginfo *signal) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (signal->ssi_code != SI_QUEUE || (pid_t)signal->ssi_pid <= 0)
        return -1;
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%0*x", AUTOBIND_DIGITS,
             signal->ssi_int);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + AUTOBIND_DIGITS;
    return keep_if_from(connect_to(&address, size, SOCK_NONBLOCK), (pid_t)signal->ssi_pid);
}

/* SIGCHLD also wakes a holder that knows of no calls, and it then makes its socket again. */
static int call(pid_t holder) {
    static int listener = -1; /* it stays, as the answer may come after the wait */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (listener < 0)
        listener = listen_at(&address, sizeof address.sun_family);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
        int name = (int)strtol(address.sun_path + 1, NULL, 16);
        sigqueue(holder, SIGCHLD, (union sigval){.sival_int = name});
        poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, CALL_BACK_MS);
        fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    }
    if ((fd = keep_if_from(fd, holder)) >= 0)
        listener = drop(listener);
    return fd;
}

int holder_socket_connect(void) {
    int fd = -1;
    for (size_t rank = 0; fd < 0 && rank < HOME_RANKS; rank++) {
        struct sockaddr_un address;
        if (find_address(rank, &address))
            fd = keep_if_from(connect_to(&address, sizeof address, 0), ANY_PROCESS);
    }
    pid_t holder = fd < 0 ? processes_find_holder() : 0;
    if (holder)
        fd = call(holder);
    errno = holder ? ETIMEDOUT : ESRCH;
    return fd;
}
