/* The inotify watches: on each listed directory, each open file, and files with several names. */
#include "server.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#define WATCHES_MAX 16384
#define FILE_EVENTS (IN_ATTRIB | IN_CLOSE_WRITE | IN_DELETE_SELF | IN_MODIFY | IN_MOVE_SELF)
#define DIRECTORY_EVENTS (FILE_EVENTS | IN_CREATE | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK)

/* The first `count`, at most `allowed`, are in use, and sorted, as the kernel's numbers rise. */
static struct file_watch watches[WATCHES_MAX];
static size_t count, allowed;
static int events = -1;

/* Most of the user's allowance is left to the user's own programs. */
int watches_start(void) {
    char text[32] = "";
    FILE *limit = fopen("/proc/sys/fs/inotify/max_user_watches", "re");
    allowed = limit && fgets(text, sizeof text, limit)
                  ? MIN(strtoul(text, NULL, 10) / 4, WATCHES_MAX)
                  : WATCHES_MAX / 8;
    if (limit)
        fclose(limit);
    return events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

int watches_descriptor(void) {
    return events;
}

static int compare(const void *number, const void *watch) {
    return *(const int *)number - ((const struct file_watch *)watch)->number;
}

struct file_watch *watches_find(int number) {
    return bsearch(&number, watches, count, sizeof *watches, compare);
}

void watches_remove(struct file_watch *watch) {
    assert(watch >= watches && watch < watches + count);
    inotify_rm_watch(events, watch->number);
    free(watch->path);
    memmove(watch, watch + 1, (size_t)(watches + --count - watch) * sizeof *watch);
}

void watches_invalidate_all(void) {
    for (size_t i = 0; i < count; i++)
        watches[i].state = WATCH_UNKNOWN;
}

/* On these, others change files without this kernel's knowledge: FUSE, NFS, 9p, SMB and Ceph. */
static bool is_shared(int fd) {
    struct statfs disk = {0};
    fstatfs(fd, &disk);
    uint32_t kind = (uint32_t)disk.f_type;
    return kind == 0x65735546 || kind == 0x6969 || kind == 0x01021997 || kind == 0xff534d42 ||
           kind == 0xfe534d42 || kind == 0xc36400;
}

/* Takes `path`. A new one is added only while there are fewer than `most`. */
static int add(int fd, char *path, size_t most) {
    char link[32];
    struct stat status = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool can_watch = path && !is_shared(fd) && fstat(fd, &status) == 0;
    bool is_directory = S_ISDIR(status.st_mode);
    int number =
        can_watch ? inotify_add_watch(events, link, is_directory ? DIRECTORY_EVENTS : FILE_EVENTS)
                  : -1;
    struct file_watch *watch = watches_find(number);
    if (!watch && number > 0 && count < most && (count == 0 || number > watches[count - 1].number))
        *(watch = &watches[count++]) = (struct file_watch){.number = number};
    if (!watch) {
        inotify_rm_watch(events, number);
        free(path);
        return 0;
    }
    assert(count <= allowed && (watch == watches || watch[-1].number < number));
    free(watch->path);
    *watch = (struct file_watch){number, is_directory ? WATCH_DIRECTORY : WATCH_FILE, status.st_dev,
                                 status.st_ino, path};
    return number;
}

int watches_add_directory(int fd, const char *path) {
    return add(fd, strdup(path), allowed - allowed / 16);
}

/* Files that are only listed leave room for directories, and those for open files. */
int watches_add_file(int directory, const char *name, const char *path) {
    char *whole = NULL;
    if (!*name)
        return add(directory, strdup(path), allowed);
    int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int number = asprintf(&whole, "%s/%s", path, name) < 0 ? 0 : add(fd, whole, allowed / 2);
    close(fd);
    return number;
}

void watches_rename(const char *old_path, const char *new_path) {
    size_t length = strlen(old_path);
    for (size_t i = 0; i < count; i++) {
        char *path = watches[i].path, *moved;
        if (strncmp(path, old_path, length) != 0 || (path[length] && path[length] != '/') ||
            asprintf(&moved, "%s%s", new_path, path + length) < 0)
            continue;
        watches[i].path = moved;
        free(path);
    }
}
