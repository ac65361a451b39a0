/* read and write on pty/new. */
#include "client.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

static int terminal;

static void open_terminal(const char *sandbox) {
    g_autofree char *path = g_build_filename(sandbox, "pty/new", NULL);
    if ((terminal = open(path, O_RDWR)) < 0)
        err(EXIT_FAILURE, "%s", path);
}

static void send_input(const char *bytes, size_t size) {
    if (write(terminal, bytes, size) != (ssize_t)size)
        err(EXIT_FAILURE, "writing to the terminal");
}

static size_t receive_output(void) {
    static char buffer[128 * 1024]; /* as cat's */
    ssize_t size = read(terminal, buffer, sizeof buffer);
    if (size <= 0)
        err(EXIT_FAILURE, "reading from the terminal");
    return size;
}

static void close_terminal(void) {
    close(terminal);
}

const struct way through_mount = {"mount", open_terminal, send_input, receive_output,
                                  close_terminal};
