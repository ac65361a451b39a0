#include "miosafs/procfs/listeners.h"

#include "miosafs/procfs/process.h"

#include <dirent.h>
#include <limits.h>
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

static void name_those_of(const char *proc, pid_t pid, struct procfs_listener *rows, size_t count) {
    static const char prefix[] = "socket:[";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d/fd", proc, pid);
    DIR *descriptors = opendir(path);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char target[64] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) < 0 ||
            strncmp(target, prefix, strlen(prefix)) != 0)
            continue;
        unsigned long inode = strtoul(target + strlen(prefix), NULL, 10);
        for (size_t i = 0; i < count; i++) {
            char *name = rows[i].process;
            if (rows[i].inode == inode && !*name &&
                procfs_read(proc, pid, "comm", name, sizeof rows[i].process) > 0)
                name[strcspn(name, "\n")] = '\0';
        }
    }
    if (descriptors)
        closedir(descriptors);
}

size_t procfs_listeners(const char *proc, struct procfs_listener rows[PROCFS_LISTENERS_MAX]) {
    size_t count = add_sockets("/proc/net/tcp6", rows, add_sockets("/proc/net/tcp", rows, 0));
    DIR *processes = count > 0 ? opendir(proc) : NULL;
    if (!processes)
        return count;
    for (pid_t pid; (pid = procfs_next_id(processes));)
        name_those_of(proc, pid, rows, count);
    closedir(processes);
    return count;
}
