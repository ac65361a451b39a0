#include "miosafs/local/service/door.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/jail/message.h"
#include "miosafs/local/service/store.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Through the descriptor, as the store's own path may be too long for an address. */
static struct sockaddr_un door_address(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket",
               store_descriptor());
    return address;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int door_open(void) {
    struct sockaddr_un address = door_address();
    unlink(address.sun_path); /* a killed server's */
    int listener = new_socket();
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
                          listen(listener, SOMAXCONN) != 0))
        fd_clear(&listener);
    return listener;
}

void door_close(int listener) {
    if (listener < 0)
        return;
    struct sockaddr_un address = door_address();
    unlink(address.sun_path);
    close(listener);
}

/* In how many pid namespaces the process has a number; 0 if that is not known. */
static unsigned count_pids(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = NULL;
    const char *line =
        g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nNSpid:") : NULL;
    unsigned count = 0;
    while (line && *++line && *line != '\n')
        count += *line == '\t';
    return count;
}

/* A guest may have our user, and sees a store that lies under /usr. Its pid gives it away. */
static bool is_peer_of_ours(int connection) {
    struct ucred peer;
    socklen_t length = sizeof peer;
    unsigned own_pids = count_pids(getpid());
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           peer.uid == geteuid() && own_pids > 0 && count_pids(peer.pid) == own_pids;
}

/* Of whoever made or dialled the socket. Before Linux 5.14 it is always 0. */
static uint64_t network_of(int socket) {
    uint64_t cookie = 0;
    socklen_t length = sizeof cookie;
    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &length);
    return cookie;
}

int door_admit(int listener) {
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    /* On another network, our port may be a stranger's. */
    if (connection < 0 ||
        (is_peer_of_ours(connection) && network_of(connection) == network_of(listener)))
        return connection;
    dprintf(connection, "miosafs-local: this state_dir has kept work in another container or "
                        "namespace; mount it there, or choose another directory with state_dir=\n");
    close(connection);
    return -1;
}

/* A server that is just ending, or admits another, closes without a word. */
int door_knock(int64_t deadline_ms) {
    struct sockaddr_un address = door_address();
    struct pollfd server = {.fd = new_socket(), .events = POLLIN};
    int wait_ms = (int)CLAMP(deadline_ms - clock_ms(), 0, G_MAXINT);
    char first;
    if (server.fd >= 0 &&
        (connect(server.fd, (struct sockaddr *)&address, sizeof address) != 0 ||
         poll(&server, 1, wait_ms) <= 0 || recv(server.fd, &first, 1, MSG_PEEK) <= 0))
        fd_clear(&server.fd);
    return server.fd;
}
