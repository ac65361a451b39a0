/* Sockets on the loopback or at a path, as both ends of a forward or a reverse make them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SOCKET_PATH_MAX 107

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un path;
};

union socket_address socket_loopback(sa_family_t family, uint16_t port);

/* A leading @ makes it an abstract name, which is no file. False, with errno, if it is too long. */
bool socket_at_path(const char *path, union socket_address *address);

socklen_t socket_address_size(const union socket_address *address);

/*
 * Each of these gives a socket that does not block, or -1 with errno. The first may still be
 * connecting. The second lets only this user at a path, and replaces a port of 0 by the one picked.
 */
int socket_connect(const union socket_address *address);
int socket_listen(union socket_address *address);
int socket_accept(int listener);

/* Whether the other end of a Unix socket runs as this user, as root, or as `also`. */
bool socket_has_own_peer(int fd, uid_t also);

/*
 * Listens for IPv4 and for IPv6, or `localhost` could lead to someone else's server. `fds[1]` is -1
 * where there is no IPv6. A `port` of 0 becomes the one that was picked. False sets errno.
 */
bool socket_listen_on_loopback(uint16_t *port, int fds[2]);

/* The other end then gets an error, and no end of file. Only TCP can tell it so. */
void socket_reset_at_close(int fd);
void socket_reset(int fd); /* that, and the close */
