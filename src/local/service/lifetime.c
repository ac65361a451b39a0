#include "miosafs/local/service/lifetime.h"

#include "miosafs/base/timer.h"
#include "miosafs/local/service/sandbox.h"
#include "miosafs/local/service/store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define KEPT_CHECK_MS 1000

/* Through the descriptor, as the store's own path may be too long for an address. */
static struct sockaddr_un store_address(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket",
               store_descriptor());
    return address;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Returns the listener, or -1 with errno. */
static int open_listener(void) {
    struct sockaddr_un address = store_address();
    unlink(address.sun_path); /* a killed server's */
    int listener = new_socket();
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
                          listen(listener, SOMAXCONN) != 0))
        fd_clear(&listener);
    return listener;
}

static void close_listener(int listener) {
    if (listener < 0)
        return;
    struct sockaddr_un address = store_address();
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

/* Returns a connection that may be given the key, or -1. A refused one is told why. */
static int accept_mount(int listener) {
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

/* A server that is just ending, or accepts another, closes without a word. */
int lifetime_join(int64_t deadline_ms) {
    struct sockaddr_un address = store_address();
    struct pollfd server = {.fd = new_socket(), .events = POLLIN};
    int wait_ms = (int)CLAMP(deadline_ms - clock_ms(), 0, G_MAXINT);
    char first;
    if (server.fd >= 0 &&
        (connect(server.fd, (struct sockaddr *)&address, sizeof address) != 0 ||
         poll(&server, 1, wait_ms) <= 0 || recv(server.fd, &first, 1, MSG_PEEK) <= 0))
        fd_clear(&server.fd);
    return server.fd;
}

static bool input_has_ended(void) {
    char ignored[256];
    return read(STDIN_FILENO, ignored, sizeof ignored) <= 0;
}

/* False after SIGTERM. */
static bool await_end_of_mount(int signals) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0 &&
           !watched[1].revents && !input_has_ended())
        continue;
    return !watched[1].revents;
}

/* Records that cannot be read just now may still be there, and ending work cannot be undone. */
static bool has_kept_work(const char *id, const void *kept_directory) {
    g_autofree char *path = g_build_filename(kept_directory, id, NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) records = g_dir_open(path, 0, &cause);
    if (!records)
        return cause->code != G_FILE_ERROR_NOENT && cause->code != G_FILE_ERROR_NOTDIR;
    return g_dir_read_name(records) != NULL;
}

static void move_streams_to(int fd) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(fd, stream);
    close(fd);
}

/* Returns the next mount's connection, or -1 if the server should end. */
static int linger(const char *kept_directory, int signals) {
    if (!sandboxes_end_unless(has_kept_work, kept_directory))
        return -1;
    struct pollfd watched[] = {{.fd = open_listener(), .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    if (watched[0].fd < 0)
        dprintf(STDERR_FILENO,
                "miosafs-local: no mount can join the kept work until a socket can be made (%s); "
                "check the disk that holds state_dir\n",
                g_strerror(errno));
    /* Before any waiting: a mount kills a server that is slow to end. */
    dprintf(STDOUT_FILENO, "lingering %d\n", getpid());
    move_streams_to(open("/dev/null", O_RDWR | O_CLOEXEC));

    int mount = -1;
    do {
        sandboxes_reap();
        if (watched[0].fd < 0)
            watched[0].fd = open_listener();
        if (poll(watched, G_N_ELEMENTS(watched), KEPT_CHECK_MS) > 0 && !watched[1].revents)
            mount = accept_mount(watched[0].fd);
    } while (mount < 0 && !watched[1].revents &&
             sandboxes_end_unless(has_kept_work, kept_directory));
    close_listener(watched[0].fd);
    return mount;
}

void lifetime_serve(const char *greeting, const char *kept_directory, int signals) {
    for (;;) {
        dprintf(STDOUT_FILENO, "%s\n", greeting);
        if (!await_end_of_mount(signals) || !kept_directory)
            return;
        int mount = linger(kept_directory, signals);
        if (mount < 0)
            return;
        move_streams_to(mount);
        sandboxes_touch();
    }
}

bool lifetime_forward(int server, int signals) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = server, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0 &&
           !watched[2].revents) {
        if (watched[0].revents && input_has_ended()) {
            watched[0].fd = -1;
            shutdown(server, SHUT_WR);
        }
        if (!watched[1].revents)
            continue;
        char bytes[256];
        ssize_t count = read(server, bytes, sizeof bytes);
        if (count <= 0 || write(STDOUT_FILENO, bytes, (size_t)count) != count)
            return watched[0].fd < 0;
    }
    return true;
}
