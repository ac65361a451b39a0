#include "miosafs/local/init.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <sys/stat.h>

struct replacement {
    char *path;
    char *temporary;
};

void init_read_file(const struct order *order, int channel) {
    struct report report = REPORT_OF(0);
    /* Non-blocking, in case it is a FIFO. */
    report.fds[0] = open(order->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (report.fds[0] < 0)
        report.error = errno;
    report_send(channel, report);
    report_close_fds(&report);
    close(channel);
}

static gboolean on_verdict(int channel, GIOCondition condition G_GNUC_UNUSED, void *context) {
    struct replacement *replacement = context;
    struct report verdict;
    int error = ECANCELED;
    if (report_receive(channel, &verdict))
        error = rename(replacement->temporary, replacement->path) == 0 ? 0 : errno;
    if (error)
        unlink(replacement->temporary);
    report_send(channel, REPORT_OF(error));
    close(channel);
    g_free(replacement->path);
    g_free(replacement->temporary);
    g_free(replacement);
    return G_SOURCE_REMOVE;
}

void init_write_file(const struct order *order, int channel) {
    g_autofree char *parent = g_path_get_dirname(order->path);
    g_autofree char *temporary = g_build_filename(parent, ".upload-XXXXXX", NULL);
    struct report report = REPORT_OF(0);
    if (g_mkdir_with_parents(parent, 0777) != 0 ||
        (report.fds[0] = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666)) < 0) {
        report_send(channel, REPORT_OF(errno));
        close(channel);
        return;
    }
    struct stat old;
    if (stat(order->path, &old) == 0 && S_ISREG(old.st_mode))
        fchmod(report.fds[0], old.st_mode & ACCESSPERMS);
    report_send(channel, report);
    report_close_fds(&report);

    struct replacement *replacement = g_new(struct replacement, 1);
    *replacement = (struct replacement){g_strdup(order->path), g_steal_pointer(&temporary)};
    g_unix_fd_add(channel, G_IO_IN | G_IO_HUP, on_verdict, replacement);
}
