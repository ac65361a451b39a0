#include "miosafs/procfs/listeners.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t add_sockets(const char *path, struct procfs_listener *rows, size_t count) {
    enum {
        ADDRESS = 1,
        STATE = 3,
        INODE = 9
    };
    FILE *file = fopen(path, "re");
    if (!file)
        return count;
    for (char line[512]; count < PROCFS_LISTENERS_MAX && fgets(line, sizeof line, file);) {
        char *words[INODE + 1], *rest = line;
        for (size_t i = 0; i <= INODE; i++)
            words[i] = strtok_r(rest, " ", &rest);
        const char *port = words[INODE] ? strchr(words[ADDRESS], ':') : NULL;
        if (port && strcmp(words[STATE], "0A") == 0)
            rows[count++] = (struct procfs_listener){(unsigned)strtoul(port + 1, NULL, 16),
                                                     strtoul(words[INODE], NULL, 10), ""};
    }
    fclose(file);
    return count;
}

static void read_name(int process, char *name, size_t capacity) {
    int fd = openat(process, "comm", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, name, capacity - 1) > 0)
        name[strcspn(name, "\n")] = '\0';
    if (fd >= 0)
        close(fd);
}

static void name_those_of(int process, struct procfs_listener *rows, size_t count) {
    static const char prefix[] = "socket:[";
    int fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *descriptors = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char target[64] = "";
        if (readlinkat(fd, entry->d_name, target, sizeof target - 1) < 0 ||
            strncmp(target, prefix, strlen(prefix)) != 0)
            continue;
        unsigned long inode = strtoul(target + strlen(prefix), NULL, 10);
        for (size_t i = 0; i < count; i++) {
            if (rows[i].inode == inode && !*rows[i].process)
                read_name(process, rows[i].process, sizeof rows[i].process);
        }
    }
    if (descriptors)
        closedir(descriptors);
    else if (fd >= 0)
        close(fd);
}

size_t procfs_listeners(const char *proc, struct procfs_listener rows[PROCFS_LISTENERS_MAX]) {
    size_t count = add_sockets("/proc/net/tcp6", rows, add_sockets("/proc/net/tcp", rows, 0));
    DIR *processes = count > 0 ? opendir(proc) : NULL;
    if (!processes)
        return count;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        int process = strtol(entry->d_name, NULL, 10) <= 0
                          ? -1
                          : openat(dirfd(processes), entry->d_name, O_PATH | O_CLOEXEC);
        if (process < 0)
            continue;
        name_those_of(process, rows, count);
        close(process);
    }
    closedir(processes);
    return count;
}
