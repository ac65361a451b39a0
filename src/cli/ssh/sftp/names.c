/* Requests on paths. */
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int outcome(bool has_succeeded) {
    return has_succeeded ? 0 : errno;
}

int sftp_stat(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    struct stat status;
    if (!place || fstatat(server->sandbox, place, &status,
                          request->operation == SFTP_LSTAT ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return errno;
    sftp_begin_reply(server->reply, SFTP_REPLY_ATTRIBUTES, request->id);
    sftp_put_attributes(server->reply, &status);
    return 0;
}

static bool truncate_at(int directory, const char *place, int flags, uint64_t size) {
    int file = openat(directory, place, O_WRONLY | (flags ? O_NOFOLLOW : 0));
    int code = outcome(file >= 0 && ftruncate(file, (off_t)size) == 0);
    if (file >= 0 && close(file) != 0 && !code)
        return false;
    errno = code;
    return !code;
}

bool sftp_keeps_owner(const struct sftp_attributes *wanted, const struct stat *status) {
    errno = EPERM;
    return !(wanted->present & SFTP_HAS_OWNER) ||
           ((wanted->user == status->st_uid || wanted->user == UINT32_MAX) &&
            (wanted->group == status->st_gid || wanted->group == UINT32_MAX));
}

int sftp_set(struct sftp_server *server, const struct sftp_request *request) {
    const struct sftp_attributes *wanted = &request->attributes;
    const struct timespec times[] = {{wanted->atime, 0}, {wanted->mtime, 0}};
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    int at = server->sandbox, flags = request->operation == SFTP_LSETSTAT ? AT_SYMLINK_NOFOLLOW : 0;
    struct stat status;
    return outcome(
        place && fstatat(at, place, &status, flags) == 0 && sftp_keeps_owner(wanted, &status) &&
        (!(wanted->present & SFTP_HAS_SIZE) || truncate_at(at, place, flags, wanted->size)) &&
        (!(wanted->present & SFTP_HAS_MODE) || fchmodat(at, place, wanted->mode, flags) == 0) &&
        (!(wanted->present & SFTP_HAS_TIMES) || utimensat(at, place, times, flags) == 0));
}

int sftp_remove(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    return outcome(place && unlinkat(server->sandbox, place,
                                     request->operation == SFTP_RMDIR ? AT_REMOVEDIR : 0) == 0);
}

int sftp_make_directory(struct sftp_server *server, const struct sftp_request *request) {
    const struct sftp_attributes *wanted = &request->attributes;
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    return outcome(place && mkdirat(server->sandbox, place,
                                    wanted->present & SFTP_HAS_MODE ? wanted->mode : 0777) == 0);
}

static int reply_name(struct sftp_server *server, uint32_t id, const char *name) {
    if (!name)
        return errno;
    sftp_begin_reply(server->reply, SFTP_REPLY_NAMES, id);
    sftp_put_number(server->reply, 1, 4);
    sftp_put_text(server->reply, name);
    sftp_put_text(server->reply, name);
    sftp_put_attributes(server->reply, NULL);
    return 0;
}

int sftp_real_path(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *path = sftp_resolve(server, request->paths[0]);
    return reply_name(server, request->id, path);
}

int sftp_read_link(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    g_autofree char *target = place ? sftp_link_target(server, place) : NULL;
    return reply_name(server, request->id, target);
}

/* OpenSSH gives the target first, against the draft, and other clients follow it. */
int sftp_make_link(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *place = sftp_locate(server, request->paths[1]);
    return outcome(place && symlinkat(request->paths[0], server->sandbox, place) == 0);
}

static bool give_name(int at, enum sftp_operation operation, const char *old, const char *new) {
    if (operation == SFTP_HARDLINK)
        return linkat(at, old, at, new, 0) == 0;
    return renameat2(at, old, at, new, operation == SFTP_RENAME ? RENAME_NOREPLACE : 0) == 0;
}

/* Also a hard link. The mount has two trees where the guest may have one filesystem. */
int sftp_rename(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *old = sftp_locate(server, request->paths[0]);
    g_autofree char *new = old ? sftp_locate(server, request->paths[1]) : NULL;
    int code = outcome(new && give_name(server->sandbox, request->operation, old, new));
    if (code != EXDEV || !new)
        return code;
    g_autofree char *old_in_rootfs = sftp_in_rootfs(old), *new_in_rootfs = sftp_in_rootfs(new);
    return outcome(give_name(server->sandbox, request->operation, old_in_rootfs, new_in_rootfs));
}

int sftp_stat_filesystem(struct sftp_server *server, const struct sftp_request *request) {
    g_autofree char *place = sftp_locate(server, request->paths[0]);
    int file = place ? openat(server->sandbox, place, O_PATH) : -1;
    struct statvfs disk = {0};
    int code = outcome(file >= 0 && fstatvfs(file, &disk) == 0);
    if (file >= 0)
        close(file);
    const uint64_t figures[] = {
        disk.f_bsize,  disk.f_frsize, disk.f_blocks, disk.f_bfree, disk.f_bavail,
        disk.f_files,  disk.f_ffree,  disk.f_favail, disk.f_fsid,  disk.f_flag & ST_RDONLY,
        disk.f_namemax};
    sftp_begin_reply(server->reply, SFTP_REPLY_EXTENDED, request->id);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        sftp_put_number(server->reply, figures[i], 8);
    return code;
}
