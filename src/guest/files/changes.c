/* Making, removing and renaming, and setting attributes. Each answers with what is there after. */
#include "server.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_REPLACING 1 /* RENAME_NOREPLACE, which musl lacks */

static void show(struct file_request *request, const struct file_place *place, int watch) {
    entry_show(request, FILES_SUBJECT, place->directory, place->name, watch);
    entry_show(request, FILES_DIRECTORY, place->directory, "", 0);
}

int changes_at_places(struct file_request *request, place_handler *change, size_t count) {
    const char *paths[] = {request->path, request->target};
    struct file_place places[2];
    size_t found = 0;
    int code = 0;
    while (found < count && !(code = paths_find(paths[found], &places[found])))
        found++;
    if (!code && request->options & FILE_GUARDS)
        code = guards_check(request, places->directory, places->name, FIELD_GUARD);
    if (!code)
        code = change(request, places);
    while (found > 0)
        close(places[--found].directory);
    return code;
}

/* The mount takes a new directory for empty, which only holds if it still is once it is watched. */
static int watch_new_directory(const struct file_place *place, const char *path) {
    int fd = openat(place->directory, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int watch = watches_add_directory(fd, path);
    return listing_is_empty(fd) ? watch : 0;
}

int serve_make(struct file_request *request, const struct file_place place[]) {
    mode_t mode = (mode_t)request->fields[FIELD_MODE];
    if ((S_ISLNK(mode) ? symlinkat(request->target, place->directory, place->name)
                       : mkdirat(place->directory, place->name, mode & 07777)) != 0)
        return errno;
    show(request, place, S_ISLNK(mode) ? 0 : watch_new_directory(place, request->path));
    return 0;
}

int serve_link(struct file_request *request, const struct file_place places[]) {
    const struct file_place *from = &places[0], *to = &places[1];
    if (linkat(from->directory, from->name, to->directory, to->name, 0) != 0)
        return errno;
    show(request, to, 0);
    return 0;
}

int serve_remove(struct file_request *request, const struct file_place place[]) {
    int flags = S_ISDIR(request->fields[FIELD_MODE]) ? AT_REMOVEDIR : 0;
    if (unlinkat(place->directory, place->name, flags) != 0)
        return errno;
    entry_show(request, FILES_DIRECTORY, place->directory, "", 0);
    return 0;
}

static bool look(const struct file_place *place, struct stat *status) {
    return fstatat(place->directory, place->name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A user who may not give the file away may still be in its group. */
static void set_owner(const struct file_place *place, const struct stat *like) {
    const uid_t owners[] = {like->st_uid, (uid_t)-1};
    for (size_t i = 0; i < 2; i++) {
        if (fchownat(place->directory, place->name, owners[i], like->st_gid, AT_SYMLINK_NOFOLLOW) ==
            0)
            return;
    }
}

/* Tools on the mount's side cannot see owners, so an editor's save could not keep them. */
static int replace(const struct file_place *from, const struct file_place *to) {
    struct stat new, old;
    bool inherits = look(from, &new) && look(to, &old) && S_ISREG(new.st_mode) &&
                    S_ISREG(old.st_mode) && (new.st_uid != old.st_uid || new.st_gid != old.st_gid);
    if (inherits)
        set_owner(from, &old);
    int code = outcome_of(renameat(from->directory, from->name, to->directory, to->name));
    if (code && inherits)
        set_owner(from, &new);
    return code;
}

static int move_to_free_name(const struct file_place *from, const struct file_place *to) {
    int code = outcome_of(
        syscall(SYS_renameat2, from->directory, from->name, to->directory, to->name, NO_REPLACING));
    if (code != EINVAL && code != ENOSYS)
        return code;
    return look(to, &(struct stat){0}) ? EEXIST : replace(from, to);
}

int serve_rename(struct file_request *request, const struct file_place places[]) {
    const struct file_place *from = &places[0], *to = &places[1];
    int code = request->options & FILE_GUARDS_TARGET
                   ? guards_check(request, to->directory, to->name, FIELD_TARGET_GUARD)
                   : 0;
    if (!code || code == ENOENT)
        code = (request->options & FILE_MAY_REPLACE ? replace : move_to_free_name)(from, to);
    if (code)
        return code;
    watches_rename(request->path, request->target);
    show(request, to, 0);
    entry_show(request, FILES_ORIGIN, from->directory, "", 0);
    return 0;
}

int changes_set_attributes(const struct file_request *request, int fd) {
    uint64_t mode = request->fields[FIELD_NEW_MODE];
    struct timespec times[] = {time_in(request, FIELD_ATIME), time_in(request, FIELD_MTIME)};
    return mode && fchmod(fd, (mode_t)mode - 1) != 0 ? errno : outcome_of(futimens(fd, times));
}

static int set_at(const struct file_request *request, bool is_link, int directory, const char *name,
                  int flags) {
    uint64_t mode = request->fields[FIELD_NEW_MODE];
    struct timespec times[] = {time_in(request, FIELD_ATIME), time_in(request, FIELD_MTIME)};
    if (is_link != S_ISLNK(request->fields[FIELD_MODE]))
        return ENOENT;
    if (mode && !is_link && fchmodat(directory, name, (mode_t)mode - 1, 0) != 0)
        return errno;
    return outcome_of(utimensat(directory, name, times, flags));
}

/* Through a descriptor, as the name may lead to another file a moment after the check. */
static int set_known(struct file_request *request, const struct file_place place[]) {
    char link[32];
    struct guest_stat stat;
    int fd = openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int code = entry_stat(fd, "", &stat) && handles_match(request, &stat)
                   ? set_at(request, S_ISLNK(stat.mode), AT_FDCWD, link, 0)
                   : ESTALE;
    close(fd);
    return code;
}

static int set_by_name(struct file_request *request, const struct file_place place[]) {
    struct stat status;
    if (!look(place, &status))
        return errno;
    int code = request->options & FILE_IS_BEHIND
                   ? set_known(request, place)
                   : set_at(request, S_ISLNK(status.st_mode), place->directory, place->name,
                            AT_SYMLINK_NOFOLLOW);
    if (!code)
        entry_show(request, FILES_SUBJECT, place->directory, place->name, 0);
    return code;
}

int serve_set(struct file_request *request) {
    if (!request->handle)
        return changes_at_places(request, set_by_name, 1);
    int code = changes_set_attributes(request, request->handle->fd);
    if (!code)
        handles_show(request);
    return code;
}
