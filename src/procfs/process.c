#include "miosafs/procfs/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_THREAD 0x00200000
#define ANCESTORS_MAX 256

pid_t procfs_next_id(DIR *directory) {
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            return id;
    }
    return 0;
}

static int open_file(const char *proc, pid_t pid, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d/%s", proc, pid, name);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

size_t procfs_read(const char *proc, pid_t pid, const char *name, char *text, size_t capacity) {
    int fd = open_file(proc, pid, name);
    ssize_t count = fd < 0 ? 0 : read(fd, text, capacity - 1);
    size_t size = count > 0 ? (size_t)count : 0;
    if (fd >= 0)
        close(fd);
    text[size] = '\0';
    return size;
}

bool procfs_read_memory(const char *proc, pid_t pid, uint64_t address, void *out, size_t size) {
    int fd = open_file(proc, pid, "mem");
    if (fd < 0)
        return false;
    bool is_whole = pread(fd, out, size, (off_t)address) == (ssize_t)size;
    close(fd);
    return is_whole;
}

bool procfs_look(const char *proc, pid_t pid, struct procfs_process *process) {
    enum {
        PARENT = 4, /* as proc(5) counts them */
        GROUP,
        SESSION,
        FLAGS = 9,
        USER_TICKS = 14,
        SYSTEM_TICKS,
        BORN = 22,
        RESIDENT_PAGES = 24
    };
    char line[1024];
    procfs_read(proc, pid, "stat", line, sizeof line);
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") ");
    char state = *at++;
    unsigned long long fields[RESIDENT_PAGES + 1] = {0};
    for (size_t i = PARENT; i <= RESIDENT_PAGES; i++)
        fields[i] = strtoull(at, &at, 10);
    *process = (struct procfs_process){.pid = pid,
                                       .parent = (pid_t)fields[PARENT],
                                       .group = (pid_t)fields[GROUP],
                                       .session = (pid_t)fields[SESSION],
                                       .state = state,
                                       .is_kernel_thread = fields[FLAGS] & KERNEL_THREAD,
                                       .born = fields[BORN],
                                       .ticks = fields[USER_TICKS] + fields[SYSTEM_TICKS],
                                       .resident_pages = fields[RESIDENT_PAGES]};
    return true;
}

bool procfs_is_below(const char *proc, pid_t pid, pid_t ancestor) {
    struct procfs_process process = {.parent = pid};
    for (int i = 0; i < ANCESTORS_MAX && process.parent > 1; i++) {
        if (!procfs_look(proc, process.parent, &process))
            return false;
        if (process.parent == ancestor)
            return true;
    }
    return false;
}
