/* The mount's open files. Each is a descriptor here, opened with the caller's flags. */
#include "server.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define CAREFULLY (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/*
 * The first `count` are in use. Each has an open descriptor and a number of its own, except that
 * one with the number 0 lasts only for its request.
 */
static struct open_handle handles[FILES_HANDLES_MAX];
static size_t count;

struct open_handle *handles_find(uint64_t number) {
    for (size_t i = count; number && i > 0; i--) {
        if (handles[i - 1].number == number)
            return &handles[i - 1];
    }
    return NULL;
}

struct open_handle *handles_find_watched(int watch) {
    for (size_t i = count; i > 0; i--) {
        if (handles[i - 1].watch == watch)
            return &handles[i - 1];
    }
    return NULL;
}

bool handles_match(const struct file_request *request, const struct guest_stat *stat) {
    uint64_t inode = request->fields[FIELD_INODE], generation = request->fields[FIELD_GENERATION];
    return !inode || (inode == stat->inode &&
                      (!generation || !stat->generation || generation == stat->generation));
}

static int open_again(const struct open_handle *other, int flags, bool is_for_locks) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", other->fd);
    flags &= O_ACCMODE | O_APPEND;
    int fd = open(link, (is_for_locks ? O_RDWR : flags) | CAREFULLY);
    if (fd < 0 && is_for_locks && (fd = open(link, flags | CAREFULLY)) < 0)
        fd = fcntl(other->fd, F_DUPFD_CLOEXEC, 0); /* its mode has changed since it was opened */
    return fd;
}

/* It looks first, as even opening a device can have an effect. */
static int open_at(struct file_request *request, const struct file_place *place, int flags,
                   int *fd) {
    struct guest_stat stat;
    bool exists = entry_stat(place->directory, place->name, &stat);
    if (exists && flags & O_EXCL)
        return EEXIST;
    if (exists && flags & O_CREAT && S_ISDIR(stat.mode))
        return EISDIR;
    if (exists && (!S_ISREG(stat.mode) || !handles_match(request, &stat)))
        return ESTALE;
    *fd = openat(place->directory, place->name, flags | O_NOFOLLOW | CAREFULLY,
                 (mode_t)request->fields[FIELD_MODE] & 07777);
    if (*fd < 0)
        return errno == ELOOP ? ESTALE : errno;
    if (!entry_stat(*fd, "", &stat) || !S_ISREG(stat.mode) || !handles_match(request, &stat)) {
        close(*fd);
        return ESTALE;
    }
    if (flags & O_CREAT)
        entry_show(request, FILES_DIRECTORY, place->directory, "", 0);
    return 0;
}

static int open_by_path(struct file_request *request, int flags, int *fd) {
    struct file_place place;
    int code = *request->path ? paths_find(request->path, &place) : ESTALE;
    if (code)
        return code;
    code = open_at(request, &place, flags, fd);
    close(place.directory);
    return code;
}

int handles_open(struct file_request *request) {
    const struct open_handle *other = handles_find(request->fields[FIELD_OTHER_HANDLE]);
    int flags = (int)request->fields[FIELD_FLAGS] & (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL);
    bool is_for_locks = request->options & FILE_OPENS_FOR_LOCKS;
    if (count == FILES_HANDLES_MAX)
        return EMFILE;
    int fd = other ? open_again(other, flags, is_for_locks) : -1;
    int code = other ? outcome_of(fd) : is_for_locks ? ESTALE : open_by_path(request, flags, &fd);
    if (code)
        return code;
    assert(fd >= 0 && !handles_find(request->fields[FIELD_HANDLE]));
    request->handle = &handles[count++];
    *request->handle =
        (struct open_handle){request->fields[FIELD_HANDLE], fd, .appends = flags & O_APPEND};
    return 0;
}

void handles_close(struct open_handle *handle) {
    struct stat status;
    assert(handle >= handles && handle < handles + count);
    int watch = handle->watch;
    bool has_one_name = watch && (fstat(handle->fd, &status) != 0 || status.st_nlink <= 1);
    close(handle->fd);
    *handle = handles[--count];
    if (has_one_name && !handles_find_watched(watch))
        reports_drop_watch(watch);
}

/* A worker's copy of the descriptor would keep the locks. */
int serve_close(struct file_request *request) {
    workers_cancel(0, request->handle->number);
    entry_show(request, FILES_SUBJECT, request->handle->fd, "", 0);
    handles_close(request->handle);
    request->handle = NULL;
    return 0;
}

void handles_show(struct file_request *request) {
    struct open_handle *handle = request->handle;
    if (handle->number && !entry_is_generated(handle->fd))
        handle->watch = watches_add_file(handle->fd, "", request->path);
    entry_show(request, FILES_SUBJECT, handle->fd, "", handle->watch);
}
