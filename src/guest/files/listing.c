/* What directories hold, and what a filesystem has room for. */
#include "server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BATCH_SIZE (32 * 1024)
/* A directory that nobody has asked for yet is listed only if it has at most this many names. */
#define GUESSED_NAMES_MAX 300
/* Longer than the kernel's clock for files stands still. */
#define RACY_NS 20000000
#define FNV_PRIME 0x100000001b3

static uint8_t batch[BATCH_SIZE + FILES_ENTRY_MAX];
static size_t batch_size;

static void send_batch(uint64_t id) {
    server_send(&(struct wire_frame){FILES_ENTRIES, id, .bytes = batch, .size = batch_size});
    batch_size = 0;
}

static bool is_racy(struct timespec changed) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return changed.tv_sec >= now.tv_sec - 1 && changed.tv_sec <= now.tv_sec &&
           (now.tv_sec - changed.tv_sec) * 1000000000 + now.tv_nsec - changed.tv_nsec < RACY_NS;
}

/* A new file often gets the number of one just removed. Its handle, if it has one, differs. */
uint64_t listing_identity(int directory, const char *name, const struct stat *status) {
    _Alignas(struct file_handle) uint8_t room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    struct file_handle *handle = (void *)room;
    handle->handle_bytes = MAX_HANDLE_SZ;
    uint64_t identity = status->st_ino;
    if (S_ISREG(status->st_mode) &&
        name_to_handle_at(directory, name, handle, &(int){0}, AT_EMPTY_PATH) == 0) {
        for (unsigned i = 0; i < handle->handle_bytes; i++)
            identity = (identity ^ handle->f_handle[i]) * FNV_PRIME;
    }
    return identity;
}

/* `entry` has what `status` does not. */
static void add(uint64_t id, struct files_entry entry, const struct stat *status) {
    entry.mode = status->st_mode;
    entry.size = (uint64_t)status->st_size;
    entry.is_racy = is_racy(status->st_ctim);
    memcpy(entry.times, (struct timespec[]){status->st_atim, status->st_mtim, status->st_ctim},
           sizeof entry.times);
    batch_size += files_entry_encode(&entry, batch + batch_size);
    if (batch_size >= BATCH_SIZE || strcmp(entry.name, ".") == 0)
        send_batch(id);
}

/* Only the guest can tell where a `..` after a name leads, so that part is made absolute. */
static void resolve_climb(int directory, char target[FILES_TARGET_MAX + 1]) {
    const char *rest = NULL;
    for (const char *at = target + strspn(target, "./"); (at = strstr(at, "/..")); at++)
        rest = at[3] == '/' || !at[3] ? at + 3 : rest;
    if (!rest || fchdir(directory) != 0)
        return;
    char *part = strndup(target, (size_t)(rest - target)), *whole = NULL;
    char *resolved = part ? realpath(part, NULL) : NULL;
    if (resolved && asprintf(&whole, "%s%s", resolved, rest) <= FILES_TARGET_MAX && whole)
        memcpy(target, whole, strlen(whole) + 1);
    free(whole);
    free(resolved);
    free(part);
}

/* Returns whether a change to it would be reported. */
static bool add_name(uint64_t id, int directory, struct files_entry entry) {
    struct stat status;
    char target[FILES_TARGET_MAX + 1];
    if (fstatat(directory, entry.name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    ssize_t length =
        S_ISLNK(status.st_mode) ? readlinkat(directory, entry.name, target, FILES_TARGET_MAX) : 0;
    target[length > 0 ? length : 0] = '\0';
    resolve_climb(directory, target);
    entry.target = target;
    entry.inode = listing_identity(directory, entry.name, &status);
    add(id, entry, &status);
    /* The kernel tells only the directory through which a file was changed. */
    return !S_ISREG(status.st_mode) || status.st_nlink <= 1;
}

static void add_self(uint64_t id, int directory, uint64_t watch) {
    struct stat status = {.st_mode = S_IFDIR};
    fstat(directory, &status);
    add(id, (struct files_entry){".", "", .inode = status.st_ino, .watch = watch}, &status);
}

bool listing_is_generated(int fd) {
    /* proc, sysfs, cgroup and cgroup2, debugfs, tracefs, securityfs, devpts */
    static const unsigned long kinds[] = {0x9fa0,     0x62656572, 0x27e0eb,   0x63677270,
                                          0x64626720, 0x74726163, 0x73636673, 0x1cd1};
    struct statfs disk = {0};
    fstatfs(fd, &disk);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if ((unsigned long)disk.f_type == kinds[i])
            return true;
    }
    return false;
}

void listing_show(uint64_t id, int directory, const char *name, uint64_t watch) {
    if (name && strcmp(name, ".") != 0)
        add_name(id, directory,
                 (struct files_entry){name, .watch = watch,
                                      .is_generated = listing_is_generated(directory)});
    add_self(id, directory, 0);
}

void listing_show_open(uint64_t id, int fd, const struct stat *status) {
    add(id, (struct files_entry){".", "", .inode = listing_identity(fd, "", status)}, status);
}

static const char *next_name(DIR *stream) {
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strlen(name) <= FILES_NAME_MAX &&
            strncmp(name, temporary_prefix, strlen(temporary_prefix)) != 0)
            return name;
    }
    return NULL;
}

bool listing_is_empty(int directory) {
    DIR *stream = fdopendir(directory);
    bool is_empty = stream && !next_name(stream);
    if (stream)
        closedir(stream);
    return is_empty;
}

static int list(uint64_t id, int directory, bool is_guess) {
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), count = 0;
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return errno;
    while (is_guess && count <= GUESSED_NAMES_MAX && next_name(stream))
        count++;
    int code = count > GUESSED_NAMES_MAX ? E2BIG : 0;
    bool is_generated = listing_is_generated(fd);
    uint64_t watch = code || is_generated ? 0 : watches_add(fd);
    rewinddir(stream);
    for (const char *name; !code && (name = next_name(stream));) {
        if (!add_name(id, fd, (struct files_entry){name, .is_generated = is_generated}))
            watch = 0;
    }
    if (!code && !(code = errno))
        add_self(id, fd, watch);
    batch_size = 0;
    closedir(stream);
    return code;
}

int serve_list(const struct file_request *request) {
    int directory = paths_open_directory(request->path);
    int code = directory < 0 ? errno : list(request->frame->id, directory, false);
    char *below = strdup(request->target), *rest = below;
    for (const char *name;
         !code && directory >= 0 && below && (name = strtok_r(rest, "/", &rest));) {
        int next = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(directory);
        if ((directory = next) >= 0 && list(request->frame->id, directory, true) != 0)
            break;
    }
    free(below);
    if (directory >= 0)
        close(directory);
    return code;
}

int serve_statfs(const struct file_request *request) {
    struct statfs disk = {0};
    int directory = paths_open_directory(request->path);
    if (directory < 0)
        return errno;
    int code = fstatfs(directory, &disk) == 0 ? 0 : errno;
    close(directory);
    const uint64_t figures[] = {(uint64_t)disk.f_frsize, disk.f_blocks, disk.f_bfree,
                                disk.f_bavail,           disk.f_files,  disk.f_ffree};
    memcpy(&request->done->fields[DONE_BLOCK_SIZE], figures, sizeof figures);
    return code;
}
