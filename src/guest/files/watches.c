/* Tells the mount, once, that a directory is no longer as it was listed. */
#include "server.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#define WATCHES_MAX 8192
#define REPORTS_MAX (FILES_REPORTS_SIZE / 32)
#define CHANGES                                                                                    \
    (IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_DELETE_SELF | IN_MODIFY | IN_MOVE |   \
     IN_MOVE_SELF | IN_EXCL_UNLINK)

/* In the order of their numbers, which the kernel gives out rising. */
static struct directory_watch {
    int number;
    bool is_reported;
    dev_t device;
    ino_t inode;
} watches[WATCHES_MAX];
static size_t count, allowed, reports;
static int events = -1;
static bool all_are_reported;

/* Most of the user's allowance is left to the user's own programs. */
int watches_start(void) {
    char text[32] = "";
    FILE *limit = fopen("/proc/sys/fs/inotify/max_user_watches", "re");
    allowed = limit && fgets(text, sizeof text, limit)
                  ? MIN(strtoul(text, NULL, 10) / 4, WATCHES_MAX)
                  : WATCHES_MAX / 4;
    if (limit)
        fclose(limit);
    return events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static int compare(const void *number, const void *watch) {
    return *(const int *)number - ((const struct directory_watch *)watch)->number;
}

static struct directory_watch *find(int number) {
    return bsearch(&number, watches, count, sizeof *watches, compare);
}

/* On these, others change files without this kernel's knowledge: FUSE, NFS, 9p, SMB and Ceph. */
static bool is_shared(int directory) {
    struct statfs disk = {0};
    fstatfs(directory, &disk);
    uint32_t kind = (uint32_t)disk.f_type;
    return kind == 0x65735546 || kind == 0x6969 || kind == 0x01021997 || kind == 0xff534d42 ||
           kind == 0xfe534d42 || kind == 0xc36400;
}

uint64_t watches_add(int directory) {
    struct stat status;
    if (is_shared(directory) || fstat(directory, &status) != 0 || fchdir(directory) != 0)
        return 0;
    int number = inotify_add_watch(events, ".", CHANGES);
    struct directory_watch *watch = find(number);
    if (!watch && number > 0 && count < allowed &&
        (count == 0 || number > watches[count - 1].number))
        watch = &watches[count++];
    if (!watch) {
        inotify_rm_watch(events, number);
        return 0;
    }
    *watch = (struct directory_watch){number, false, status.st_dev, status.st_ino};
    all_are_reported = false;
    reports = 0;
    return (uint64_t)number;
}

static void report(struct directory_watch *watch) {
    if (all_are_reported || (watch && watch->is_reported))
        return;
    all_are_reported = !watch || ++reports > REPORTS_MAX;
    if (watch)
        watch->is_reported = true;
    server_send(&(struct wire_frame){.type = FILES_CHANGED,
                                     .id = all_are_reported ? 0 : (uint64_t)watch->number});
}

/* An event has a name if it is about something in the watched directory, and none if about that. */
static bool is_about(const struct inotify_event *event, const struct directory_watch *watch,
                     const struct file_place *place) {
    struct stat status;
    if (!place || (event->len > 0 && strcmp(event->name, place->name) != 0))
        return false;
    return fstatat(place->directory, event->len > 0 ? "." : place->name, &status,
                   AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_dev == watch->device && status.st_ino == watch->inode;
}

static void take(const struct inotify_event *event, const struct file_place *first,
                 const struct file_place *second) {
    struct directory_watch *watch = find(event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        report(NULL);
    if (!watch ||
        (event->len > 0 && strncmp(event->name, temporary_prefix, strlen(temporary_prefix)) == 0))
        return;
    /* All that lies below one that has moved has another path. */
    if (event->mask & IN_IGNORED ||
        (!is_about(event, watch, first) && !is_about(event, watch, second)))
        report(event->mask & IN_MOVE_SELF ? NULL : watch);
    if (event->mask & IN_IGNORED)
        memmove(watch, watch + 1, (size_t)(watches + --count - watch) * sizeof *watch);
}

/* A guest that never stops changing must not stop the answers, so this reads a queue's worth. */
void watches_report(const struct file_place *first, const struct file_place *second) {
    static _Alignas(struct inotify_event) char buffer[64 * 1024];
    for (int reads = 0; reads < 64; reads++) {
        ssize_t size = read(events, buffer, sizeof buffer);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (void *)(buffer + at);
            take(event, first, second);
            at += (ssize_t)(sizeof *event + event->len);
        }
        if (size < (ssize_t)sizeof buffer / 2)
            return;
    }
    report(NULL);
}
