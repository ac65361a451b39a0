#include "miosafs/guest/home.h"

#include "miosafs/guest/loop.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A socket's path must fit in 108 bytes. */
#define DIRECTORY_MAX 96

static uint64_t epoch;

const char *home_path(enum home_purpose purpose, size_t rank, bool makes, const char *name) {
    static char path[DIRECTORY_MAX + NAME_MAX + 1];
    const char *const parents[][HOME_RANKS] = {
        [HOME_FOR_NOW] = {"/tmp", "/var/tmp", getenv("HOME"), "/dev/shm"},
        [HOME_FOR_KEEPING] = {"/var/tmp", getenv("HOME")},
    };
    const char *parent = parents[purpose][rank];
    int size =
        snprintf(path, DIRECTORY_MAX, "%s/.miosafs-guest-%u", parent ? parent : "", geteuid());
    struct stat status;
    errno = ENOENT;
    if (!parent || size >= DIRECTORY_MAX || (makes && mkdir(path, 0700) != 0 && errno != EEXIST) ||
        lstat(path, &status) != 0)
        return NULL;
    errno = EACCES;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return NULL;
    /* As after `chmod -R 777 /tmp`. So what is in it may be another user's. */
    if ((status.st_mode & 0777) != 0700 && chmod(path, 0700) != 0 && (status.st_mode & 022))
        return NULL;
    snprintf(path + size, sizeof path - (size_t)size, "/%s", name);
    return path;
}

char *home_create(enum home_purpose purpose, const char *name, int *fd,
                  bool (*fill)(int fd, void *context), void *context) {
    int first_code = 0;
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *path = home_path(purpose, rank, true, name);
        *fd = path ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
        if (*fd >= 0 && fill(*fd, context))
            return memory_copy(path, strlen(path));
        first_code = first_code && first_code != ENOENT ? first_code : errno;
        if (*fd >= 0) {
            unlink(path);
            close(*fd);
        }
    }
    *fd = -1;
    errno = first_code;
    return NULL;
}

void home_list(const char *prefix, void (*each)(const char *path, const char *rest)) {
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *path = home_path(HOME_FOR_NOW, rank, false, "");
        DIR *directory = path ? opendir(path) : NULL;
        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            struct stat status;
            if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
                (path = home_path(HOME_FOR_NOW, rank, false, entry->d_name)) &&
                lstat(path, &status) == 0 && status.st_uid == geteuid())
                each(path, entry->d_name + strlen(prefix));
        }
        if (directory)
            closedir(directory);
    }
}

void home_remove(const char *name, const char *spared) {
    struct stat kept = {0}, status;
    if (spared)
        lstat(spared, &kept);
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *path = home_path(HOME_FOR_NOW, rank, false, name);
        if (path && lstat(path, &status) == 0 && !is_same_file(&status, &kept))
            unlink(path);
    }
}

char *home_sibling(const char *path, const char *name) {
    size_t directory_size = (size_t)(strrchr(path, '/') + 1 - path), name_size = strlen(name) + 1;
    char *sibling = memcpy(memory_take(directory_size + name_size), path, directory_size);
    memcpy(sibling + directory_size, name, name_size);
    return sibling;
}

/* It has only to differ from the guest's earlier ones, and getrandom can block after a boot. */
void home_new_epoch(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    epoch = ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) ^ (uint64_t)getpid() << 40;
}

uint64_t home_epoch(void) {
    return epoch;
}

static void read_epoch(const char *path, const char *rest) {
    int fd = *rest ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    bool is_read = read(fd, &epoch, sizeof epoch) == sizeof epoch;
    if (unlink(path) != 0 || !is_read)
        home_new_epoch();
    close(fd);
}

void home_inherit_epoch(void) {
    home_new_epoch();
    home_list("epoch", read_epoch);
}

static bool write_epoch(int fd, void *unused) {
    (void)unused;
    return write(fd, &epoch, sizeof epoch) == sizeof epoch;
}

void home_leave_epoch(void) {
    int fd;
    free(home_create(HOME_FOR_NOW, "epoch", &fd, write_epoch, NULL));
    close(fd);
}

const char *home_journal_path(uint64_t journal) {
    char name[32];
    snprintf(name, sizeof name, "journal-%llx", (unsigned long long)journal);
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *directory = home_path(HOME_FOR_NOW, rank, true, "");
        const char *path = directory && access(directory, W_OK) == 0
                               ? home_path(HOME_FOR_NOW, rank, false, name)
                               : NULL;
        if (path)
            return path;
    }
    return "";
}
