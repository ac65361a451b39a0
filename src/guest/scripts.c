#include "miosafs/guest/home.h"
#include "miosafs/guest/loop.h"
#include "miosafs/guest/processes.h"
#include "miosafs/guest/spawn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PREFIX "cmd-"
#define NAME_BYTES 48
#define MEMORY_FD 19

static bool (*is_adopted)(pid_t pid, const char *path);

static void write_name(pid_t pid, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, PREFIX "%d-%llu", pid, processes_birth(pid));
}

static bool fill(int fd, void *context) {
    const struct iovec *text = context;
    return write_whole(fd, text->iov_base, text->iov_len, 0);
}

char *script_store(const char *text, size_t size, pid_t pid) {
    char name[NAME_BYTES];
    int fd;
    write_name(pid, name);
    char *path = home_create(HOME_FOR_NOW, name, &fd, fill, &(struct iovec){(char *)text, size});
    close(fd);
    return path;
}

char *script_path_for(const char *stored, pid_t pid) {
    char name[NAME_BYTES];
    write_name(pid, name);
    return home_sibling(stored, name);
}

char *script_take(const char *stored, const char *text, size_t size) {
    char name[NAME_BYTES], *path = stored ? script_path_for(stored, getpid()) : NULL;
    if (path && rename(stored, path) == 0)
        return path;
    free(path);
    write_name(getpid(), name);
    int fd = memfd_create(name, 0);
    if (fd < 0 || !write_whole(fd, text, size, 0) || dup2(fd, MEMORY_FD) < 0)
        return NULL;
    if (fd != MEMORY_FD)
        close(fd);
    return asprintf(&path, "/proc/self/fd/%d", MEMORY_FD) > 0 ? path : NULL;
}

static void end_leftover(const char *path, const char *rest) {
    char *after_pid;
    pid_t pid = (pid_t)strtol(rest, &after_pid, 10);
    if (*after_pid == '-' && processes_is_alive(pid, strtoull(after_pid + 1, NULL, 10))) {
        if (is_adopted(pid, path))
            return;
        processes_kill_session(pid);
    }
    unlink(path);
}

/* Its children have that descriptor too, but not that name. */
static void end_if_in_memory(pid_t leader) {
    char path[NAME_BYTES], target[2 * NAME_BYTES] = "", name[NAME_BYTES], wanted[2 * NAME_BYTES];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", leader, MEMORY_FD);
    if (readlink(path, target, sizeof target - 1) < 0)
        return;
    write_name(leader, name);
    snprintf(wanted, sizeof wanted, "/memfd:%s (deleted)", name);
    if (strcmp(target, wanted) == 0 && !is_adopted(leader, NULL))
        processes_kill_session(leader);
}

void scripts_end_leftovers(bool (*adopts)(pid_t pid, const char *path)) {
    is_adopted = adopts;
    home_list(PREFIX, end_leftover);
    processes_for_each_leader(end_if_in_memory);
}
