#include "miosafs/wire/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PICKS_MAX 16
#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union socket_address socket_loopback(sa_family_t family, uint16_t port) {
    if (family == AF_INET6)
        return (union socket_address){.six = {family, htons(port), .sin6_addr = in6addr_loopback}};
    return (union socket_address){
        .four = {family, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}}};
}

bool socket_at_path(const char *path, union socket_address *address) {
    if (strlen(path) > SOCKET_PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    *address = (union socket_address){.path.sun_family = AF_UNIX};
    memcpy(address->path.sun_path, path, strlen(path));
    if (*path == '@')
        *address->path.sun_path = '\0';
    return true;
}

socklen_t socket_address_size(const union socket_address *address) {
    if (address->any.sa_family != AF_UNIX)
        return address->any.sa_family == AF_INET ? sizeof address->four : sizeof address->six;
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
                       strlen(address->path.sun_path + 1));
}

static int fail(int fd) {
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static int without_delay(int fd) {
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int socket_connect(const union socket_address *address) {
    int fd = without_delay(socket(address->any.sa_family, SOCK_STREAM | FLAGS, 0));
    if (fd < 0 || connect(fd, &address->any, socket_address_size(address)) == 0)
        return fd;
    return errno == EINPROGRESS ? fd : fail(fd);
}

int socket_listen(union socket_address *address) {
    socklen_t size = socket_address_size(address);
    int fd = socket(address->any.sa_family, SOCK_STREAM | FLAGS, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    fchmod(fd, S_IRUSR | S_IWUSR); /* the file that bind makes gets this mode */
    bool listens = bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
                   getsockname(fd, &address->any, &size) == 0;
    return listens ? fd : fail(fd);
}

int socket_accept(int listener) {
    return without_delay(accept4(listener, NULL, NULL, FLAGS));
}

bool socket_has_own_peer(int fd, uid_t also) {
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0 || peer.uid == also);
}

bool socket_listen_on_loopback(uint16_t *port, int fds[2]) {
    for (int picks = *port ? 1 : PICKS_MAX; picks > 0; picks--) {
        union socket_address four = socket_loopback(AF_INET, *port);
        if ((fds[0] = socket_listen(&four)) < 0)
            return false;
        union socket_address six = socket_loopback(AF_INET6, ntohs(four.four.sin_port));
        if ((fds[1] = socket_listen(&six)) >= 0 || errno != EADDRINUSE) {
            *port = ntohs(four.four.sin_port);
            return true;
        }
        fds[0] = fail(fds[0]);
    }
    return false;
}

void socket_reset_at_close(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

void socket_reset(int fd) {
    socket_reset_at_close(fd);
    close(fd);
}
