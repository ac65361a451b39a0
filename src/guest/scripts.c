#include "miosafs/guest/scripts.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/loop.h"
#include "miosafs/guest/processes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PREFIX "cmd-"
#define NAME_BYTES 48

static bool (*is_adopted)(pid_t pid, const char *path);

static void write_name(pid_t pid, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, PREFIX "%d-%llu", pid, processes_birth(pid));
}

static bool fill(int fd, void *context) {
    const struct iovec *text = context;
    return write_whole(fd, text->iov_base, text->iov_len, 0);
}

char *script_store(const char *text, size_t size, pid_t pid, int *fd) {
    struct iovec content = {(char *)text, size};
    char name[NAME_BYTES];
    write_name(pid, name);
    char *path = home_create(HOME_FOR_NOW, name, fd, fill, &content);
    if (!path && (*fd = memfd_create("script", MFD_CLOEXEC)) >= 0 && !fill(*fd, &content)) {
        close(*fd);
        *fd = -1;
    }
    return path;
}

char *script_path_for(const char *stored, pid_t pid) {
    size_t directory_size = (size_t)(strrchr(stored, '/') + 1 - stored);
    char *path = memcpy(memory_take(directory_size + NAME_BYTES), stored, directory_size);
    write_name(pid, path + directory_size);
    return path;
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

void scripts_end_leftovers(bool (*adopts)(pid_t pid, const char *path)) {
    is_adopted = adopts;
    home_list(HOME_FOR_NOW, PREFIX, end_leftover);
}
