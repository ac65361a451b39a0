#include "miosafs/guest/home.h"

#include "miosafs/guest/processes.h"
#include "miosafs/procfs/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define SCRIPT_PREFIX "cmd-"

static char home[96];
static int lock = -1;
static ino_t socket_inode;
static uint64_t epoch;

static const char *path_of(const char *name) {
    static char path[sizeof home + 64];
    snprintf(path, sizeof path, "%s/%.60s", home, name);
    return path;
}

bool home_find(void) {
    const char *const parents[] = {"/tmp", "/var/tmp", getenv("HOME"), "/dev/shm"};
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
        struct stat status;
        if (!parents[i] || snprintf(home, sizeof home, "%s/.miosafs-guest-%u", parents[i],
                                    geteuid()) >= (int)sizeof home)
            continue;
        mkdir(home, 0700);
        if (lstat(home, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            (status.st_mode & 077) == 0 && access(home, W_OK) == 0)
            return true;
    }
    errno = EACCES;
    return false;
}

static int open_socket(bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/holder", home);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (listens ? SOCK_NONBLOCK : 0), 0);
    if (fd < 0)
        return -1;
    if (listens ? bind(fd, (void *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, (void *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

int home_connect(void) {
    return open_socket(false);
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

static void inherit_epoch(void) {
    int fd = open(path_of("epoch"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, &epoch, sizeof epoch) != sizeof epoch || unlink(path_of("epoch")) != 0)
        home_new_epoch();
    if (fd >= 0)
        close(fd);
}

/* A holder that was killed leaves its commands running. Their scripts' names say which. */
static void end_leftovers(void) {
    DIR *directory = opendir(home);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (strncmp(entry->d_name, SCRIPT_PREFIX, strlen(SCRIPT_PREFIX)) != 0)
            continue;
        pid_t pid = (pid_t)strtol(entry->d_name + strlen(SCRIPT_PREFIX), NULL, 10);
        if (pid > 1 && strcmp(strrchr(home_script_path(pid), '/') + 1, entry->d_name) == 0 &&
            procfs_look("/proc", pid, &(struct procfs_process){0}))
            processes_kill_session(pid);
        unlink(path_of(entry->d_name));
    }
    if (directory)
        closedir(directory);
}

int home_occupy(void) {
    if (lock >= 0)
        close(lock);
    lock = home_find() ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0)
        return -1;
    if (!epoch) {
        inherit_epoch();
        end_leftovers();
    }
    unlink(path_of("holder"));
    int listener = open_socket(true);
    struct stat status;
    socket_inode = listener >= 0 && stat(path_of("holder"), &status) == 0 ? status.st_ino : 0;
    return listener;
}

bool home_is_intact(void) {
    struct stat status;
    return stat(path_of("holder"), &status) == 0 && status.st_ino == socket_inode;
}

void home_leave(void) {
    if (!home_is_intact())
        return;
    unlink(path_of("holder"));
    int fd = open(path_of("epoch"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && write(fd, &epoch, sizeof epoch) != sizeof epoch)
        unlink(path_of("epoch"));
    if (fd >= 0)
        close(fd);
}

int home_open_scratch(void) {
    mkdir(home, 0700);
    char *path = strdup(path_of("output-XXXXXX"));
    int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

const char *home_script_path(pid_t pid) {
    struct procfs_process facts = {0};
    char name[60];
    procfs_look("/proc", pid, &facts);
    snprintf(name, sizeof name, SCRIPT_PREFIX "%d-%llu", pid, facts.born);
    mkdir(home, 0700);
    return path_of(name);
}

const char *home_journal_path(uint64_t journal) {
    char name[32];
    snprintf(name, sizeof name, "journal-%llx", (unsigned long long)journal);
    return home_find() ? path_of(name) : "";
}
