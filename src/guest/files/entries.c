/* What the mount is told about one file. */
#include "server.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Longer than the kernel's clock for files stands still. */
#define RACY_NS 20000000
/* By then the kernel has saved a mapped page that was written. */
#define SETTLED_S 60
#define FNV_PRIME 0x100000001b3

/* With whole seconds, a second change may look like none. */
static bool is_racy(struct timespec changed) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return changed.tv_sec >= now.tv_sec - 1 && changed.tv_sec <= now.tv_sec &&
           (changed.tv_nsec == 0 ||
            (now.tv_sec - changed.tv_sec) * 1000000000 + now.tv_nsec - changed.tv_nsec < RACY_NS);
}

/* A new file often gets the number of one just removed. Its handle, if it has one, differs. */
static uint64_t generation_of(int directory, const char *name) {
    _Alignas(struct file_handle) uint8_t room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    struct file_handle *handle = (void *)room;
    handle->handle_bytes = MAX_HANDLE_SZ;
    uint64_t hash = 0;
    if (name_to_handle_at(directory, name, handle, &(int){0}, AT_EMPTY_PATH) != 0)
        return 0;
    for (unsigned i = 0; i < handle->handle_bytes; i++)
        hash = (hash ^ handle->f_handle[i]) * FNV_PRIME;
    return (uint32_t)(hash ^ hash >> 32) | 1;
}

bool entry_stat(int directory, const char *name, struct guest_stat *stat) {
    static uid_t user = (uid_t)-1;
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
        return false;
    if (user == (uid_t)-1)
        user = geteuid();
    /* For a stranger the group's bits are the most that an ACL can grant. */
    mode_t mode = status.st_mode, granted = user == status.st_uid ? mode >> 6 : mode >> 3 | mode;
    unsigned most =
        user == 0 ? R_OK | W_OK | (mode & 0111 || S_ISDIR(mode) ? X_OK : 0) : granted & 7;
    *stat = (struct guest_stat){
        status.st_mode,
        (uint32_t)status.st_nlink,
        status.st_size,
        status.st_blocks,
        status.st_dev,
        status.st_ino,
        generation_of(directory, name),
        status.st_atim,
        status.st_mtim,
        status.st_ctim,
        .traits = (user == 0 || user == status.st_uid ? TRAIT_OWNED : 0U) | most |
                  (is_racy(status.st_ctim) ? TRAIT_RACY : 0U) |
                  (status.st_ctim.tv_sec < time(NULL) - SETTLED_S ? TRAIT_SETTLED : 0U),
    };
    return true;
}

/* Only the kernel knows of ACLs, capabilities and read-only mounts, so it is asked for each. */
static void confirm_rights(int directory, const char *name, struct guest_stat *stat) {
    char path[32];
    int most = (int)stat->traits & (R_OK | W_OK | X_OK);
    if (!*name) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", directory);
        name = path;
    }
    if (S_ISLNK(stat->mode) || faccessat(directory, name, most, 0) == 0)
        return;
    for (int right = X_OK; right <= R_OK; right *= 2) {
        if (most & right && faccessat(directory, name, right, 0) != 0)
            stat->traits &= ~(unsigned)right;
    }
}

bool entry_is_generated(int fd) {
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

static const char *read_link(int directory, const char *name) {
    static char target[FILES_TARGET_MAX + 1];
    ssize_t length = readlinkat(directory, name, target, FILES_TARGET_MAX);
    if (length <= 0)
        return "";
    target[length] = '\0';
    resolve_climb(directory, target);
    return target;
}

bool entry_look(int directory, const char *path, const char *name, struct files_entry *entry) {
    struct guest_stat *stat = &entry->stat;
    if (!entry_stat(directory, name, stat))
        return false;
    /* The kernel tells only the directory through which a file was changed. */
    if (path && S_ISREG(stat->mode) && stat->links > 1) {
        int watch = watches_add_file(directory, name, path);
        if (watch && !entry_stat(directory, name, stat))
            return false;
        stat->watch = (uint32_t)watch;
    }
    entry->name = *name ? name : ".";
    entry->target = S_ISLNK(stat->mode) ? read_link(directory, name) : "";
    confirm_rights(directory, name, stat);
    return true;
}

void entry_show(struct file_request *request, const char *role, int directory, const char *name,
                int watch) {
    struct files_entry entry;
    if (!entry_look(directory, NULL, name, &entry))
        return;
    entry.name = role;
    entry.stat.watch = (uint32_t)watch;
    entry.stat.traits |= entry_is_generated(directory) ? TRAIT_GENERATED : 0;
    if (strcmp(role, FILES_SUBJECT) == 0)
        request->shown = entry.stat;
    assert(request->done.size + FILES_ENTRY_MAX <= sizeof request->records);
    request->done.size += files_entry_encode(&entry, request->records + request->done.size);
}
