#include "miosafs/local/service/lifeline.h"

#include "miosafs/local/service/door.h"
#include "miosafs/local/service/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    KEPT_CHECK_MS = 1000
};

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
    struct pollfd watched[] = {{.fd = door_open(), .events = POLLIN},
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
            watched[0].fd = door_open();
        if (poll(watched, G_N_ELEMENTS(watched), KEPT_CHECK_MS) > 0 && !watched[1].revents)
            mount = door_admit(watched[0].fd);
    } while (mount < 0 && !watched[1].revents &&
             sandboxes_end_unless(has_kept_work, kept_directory));
    door_close(watched[0].fd);
    return mount;
}

void lifeline_serve(const char *greeting, const char *kept_directory, int signals) {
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

bool lifeline_forward(int server, int signals) {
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
