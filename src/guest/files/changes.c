/* Making, removing and renaming, and setting attributes. Each answers with what is there after. */
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int outcome_of(int result) {
    return result == 0 ? 0 : errno;
}

static int conclude(const struct file_request *request, const struct file_place *place, int code,
                    uint64_t watch) {
    if (!code) {
        watches_report(place, NULL);
        listing_show(request->frame->id, place->directory, place->name, watch);
    }
    close(place->directory);
    return code;
}

/* The mount takes a new directory for empty, which only holds if it still is once it is watched. */
static uint64_t watch_new_directory(const struct file_place *place) {
    int fd = openat(place->directory, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return 0;
    uint64_t watch = watches_add(fd);
    return listing_is_empty(fd) ? watch : 0;
}

int serve_make(const struct file_request *request) {
    struct file_place place;
    mode_t mode = (mode_t)request->frame->fields[FIELD_MODE];
    int code = paths_find(request->path, &place);
    if (code)
        return code;
    code = outcome_of(S_ISLNK(mode) ? symlinkat(request->target, place.directory, place.name)
                                    : mkdirat(place.directory, place.name, mode & 07777));
    return conclude(request, &place, code, code || S_ISLNK(mode) ? 0 : watch_new_directory(&place));
}

int serve_remove(const struct file_request *request) {
    struct file_place place;
    int code = paths_find(request->path, &place);
    int flags = S_ISDIR(request->frame->fields[FIELD_MODE]) ? AT_REMOVEDIR : 0;
    return code ? code
                : conclude(request, &place,
                           outcome_of(unlinkat(place.directory, place.name, flags)), 0);
}

static int move(const struct file_request *request, const struct file_place *from,
                const struct file_place *to) {
    if (!(request->flags & FLAG_MAY_REPLACE) &&
        fstatat(to->directory, to->name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return EEXIST;
    if (renameat(from->directory, from->name, to->directory, to->name) != 0)
        return errno;
    watches_report(from, to);
    listing_show(request->frame->id, to->directory, to->name, 0);
    /* Between two names of one file, a rename leaves both. */
    listing_show(request->frame->id, from->directory, from->name, 0);
    return 0;
}

int serve_rename(const struct file_request *request) {
    struct file_place from, to;
    int code = stores_earlier_failure(request);
    if (code || (code = paths_find(request->path, &from)))
        return code;
    if (!(code = paths_find(request->target, &to))) {
        code = move(request, &from, &to);
        close(to.directory);
    }
    close(from.directory);
    return code;
}

static void take_times(const struct file_request *request, struct timespec times[2]) {
    const uint64_t *fields = request->frame->fields;
    times[0] = (struct timespec){(time_t)fields[FIELD_ATIME], (long)fields[FIELD_ATIME + 1]};
    times[1] = (struct timespec){(time_t)fields[FIELD_MTIME], (long)fields[FIELD_MTIME + 1]};
}

int changes_set_attributes(const struct file_request *request, int fd) {
    struct timespec times[2];
    take_times(request, times);
    if (request->flags & FLAG_SETS_MODE &&
        fchmod(fd, (mode_t)request->frame->fields[FIELD_NEW_MODE]) != 0)
        return errno;
    return outcome_of(futimens(fd, times));
}

static int set_attributes(const struct file_request *request, const struct file_place *place) {
    const uint64_t *fields = request->frame->fields;
    struct stat status;
    struct timespec times[2];
    take_times(request, times);
    if (fstatat(place->directory, place->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    if (S_ISLNK(status.st_mode) != S_ISLNK(fields[FIELD_MODE]))
        return ENOENT;
    if (request->flags & FLAG_SHOWS_BEFORE)
        listing_show(request->frame->id, place->directory, place->name, 0);
    if (request->flags & FLAG_SETS_MODE && !S_ISLNK(status.st_mode) &&
        fchmodat(place->directory, place->name, (mode_t)fields[FIELD_NEW_MODE], 0) != 0)
        return errno;
    return outcome_of(utimensat(place->directory, place->name, times, AT_SYMLINK_NOFOLLOW));
}

int serve_set(const struct file_request *request) {
    struct file_place place;
    int code = stores_earlier_failure(request);
    if (code || (code = paths_find(request->path, &place)))
        return code;
    return conclude(request, &place, set_attributes(request, &place), 0);
}
