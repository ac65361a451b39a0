#include "miosafs/local/jail/init.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <sys/stat.h>

struct jail_replacement {
    char *path;
    char *temporary;
};

void init_read_file(const struct jail_request *request, int socket) {
    struct jail_report report = REPORT_OF(0);
    /* Non-blocking, in case it is a FIFO. */
    report.fds[0] = open(request->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (report.fds[0] < 0)
        report.error = errno;
    report_send(socket, report);
    report_close_fds(&report);
    close(socket);
}

static gboolean on_commit(int socket, GIOCondition condition G_GNUC_UNUSED, void *context) {
    struct jail_replacement *replacement = context;
    struct jail_report commit;
    int error = ECANCELED;
    if (report_receive(socket, &commit))
        error = rename(replacement->temporary, replacement->path) == 0 ? 0 : errno;
    if (error)
        unlink(replacement->temporary);
    report_send(socket, REPORT_OF(error));
    close(socket);
    g_free(replacement->path);
    g_free(replacement->temporary);
    g_free(replacement);
    return G_SOURCE_REMOVE;
}

void init_write_file(const struct jail_request *request, int socket) {
    g_autofree char *parent = g_path_get_dirname(request->path);
    g_autofree char *temporary = g_build_filename(parent, ".upload-XXXXXX", NULL);
    struct jail_report report = REPORT_OF(0);
    if (g_mkdir_with_parents(parent, 0777) != 0 ||
        (report.fds[0] = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666)) < 0) {
        report_send(socket, REPORT_OF(errno));
        close(socket);
        return;
    }
    struct stat old;
    if (stat(request->path, &old) == 0 && S_ISREG(old.st_mode))
        fchmod(report.fds[0], old.st_mode & ACCESSPERMS);
    report_send(socket, report);
    report_close_fds(&report);

    struct jail_replacement *replacement = g_new(struct jail_replacement, 1);
    *replacement = (struct jail_replacement){g_strdup(request->path), g_steal_pointer(&temporary)};
    g_unix_fd_add(socket, G_IO_IN | G_IO_HUP, on_commit, replacement);
}
