#include "miosafs/guest/processes.h"

#include "miosafs/guest/loop.h"
#include "miosafs/procfs/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_LIMIT (4 * 1024 * 1024) /* Linux's */
/* A shell parks a descriptor that it has redirected at 10 or just above. */
#define PIPE_SEARCH_MAX 32
#define SURVIVORS_DIRECTORY "/run/soma"

/* A bit for each number in the list of survivors; NULL where there is no such list. */
static uint8_t *listed;

/* Zero it, and walk to the end, which closes it. */
struct process_walk {
    DIR *directory;
    struct procfs_process at;
};

static bool next_process(struct process_walk *walk) {
    if (!walk->directory && !(walk->directory = opendir("/proc")))
        return false;
    for (pid_t pid; (pid = procfs_next_id(walk->directory));) {
        if (pid > 1 && procfs_look("/proc", pid, &walk->at))
            return true;
    }
    closedir(walk->directory);
    return false;
}

void processes_kill_session(pid_t session) {
    kill(-session, SIGKILL);
    for (struct process_walk walk = {0}; next_process(&walk);) {
        if (walk.at.session == session && walk.at.group > 1)
            kill(-walk.at.group, SIGKILL);
    }
}

void processes_name_group(pid_t group, char *name, size_t capacity) {
    pid_t member = group;
    struct procfs_process leader;
    bool has_leader = procfs_look("/proc", group, &leader) && leader.state != 'Z';
    for (struct process_walk walk = {0}; !has_leader && next_process(&walk);) {
        if (walk.at.group == group && walk.at.state != 'Z')
            member = walk.at.pid;
    }
    procfs_read("/proc", member, "comm", name, capacity);
    name[strcspn(name, "\n")] = '\0';
}

static int look_into(pid_t pid, const char *name, struct stat *status, int flags) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fstatat(AT_FDCWD, path, status, flags);
}

/* A container in the guest shows in its /proc, and has another /tmp. False sets errno. */
static bool shares_files(pid_t pid) {
    struct stat own, other;
    const char *name = lstat("/tmp", &own) == 0 ? "root/tmp" : "root/.";
    if (look_into(getpid(), name, &own, AT_SYMLINK_NOFOLLOW) != 0 ||
        look_into(pid, name, &other, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    errno = EXDEV;
    return is_same_file(&own, &other);
}

unsigned long long processes_birth(pid_t pid) {
    struct procfs_process facts;
    return pid > 0 && procfs_look("/proc", pid, &facts) ? facts.born : 0;
}

/* That /proc cannot be read proves nothing. */
bool processes_has_ended(pid_t pid, unsigned long long born) {
    struct procfs_process facts;
    if (!procfs_look("/proc", pid, &facts))
        return kill(pid, 0) != 0 && errno == ESRCH;
    return facts.born != born || facts.state == 'Z';
}

/* One that has become another user, as by sudo, cannot be looked into. */
bool processes_is_alive(pid_t pid, unsigned long long born) {
    return pid > 1 && processes_birth(pid) == born && !processes_has_ended(pid, born) &&
           (shares_files(pid) || errno != EXDEV);
}

int processes_open_pipe(pid_t session, ino_t inode) {
    int found = -1;
    for (struct process_walk walk = {0}; session > 1 && next_process(&walk);) {
        for (int fd = 0; walk.at.session == session && found < 0 && fd < PIPE_SEARCH_MAX; fd++) {
            char path[64];
            struct stat status;
            snprintf(path, sizeof path, "/proc/%d/fd/%d", walk.at.pid, fd);
            if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_ino == inode &&
                (shares_files(walk.at.pid) || errno != EXDEV))
                found = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        }
    }
    return found;
}

static bool is_own(pid_t pid) {
    struct stat status;
    return look_into(pid, "", &status, 0) == 0 && status.st_uid == geteuid() && shares_files(pid);
}

void processes_for_each_leader(void (*each)(pid_t leader)) {
    for (struct process_walk walk = {0}; next_process(&walk);) {
        if (walk.at.pid == walk.at.session && is_own(walk.at.pid))
            each(walk.at.pid);
    }
}

/* A holder's child looks like it until its exec, and is younger. */
pid_t processes_find_holder(void) {
    static const char wanted[] = "miosafs-guest\0hold";
    struct procfs_process eldest = {0};
    for (struct process_walk walk = {0}; next_process(&walk);) {
        char words[sizeof wanted + 2];
        if ((!eldest.pid || walk.at.born < eldest.born) &&
            procfs_read("/proc", walk.at.pid, "cmdline", words, sizeof words) == sizeof wanted &&
            memcmp(words, wanted, sizeof wanted) == 0 && is_own(walk.at.pid))
            eldest = walk.at;
    }
    return eldest.pid;
}

void survivors_begin(void) {
    if (listed)
        return;
    listed = calloc(PID_LIMIT / 8, 1);
    /* Daemons then stay our descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    survivors_add(getpid());
}

void survivors_add(pid_t session) {
    if (!listed || session <= 1 || session >= PID_LIMIT || (listed[session / 8] & 1 << session % 8))
        return;
    mkdir(SURVIVORS_DIRECTORY, 0755);
    int fd = open(SURVIVORS_DIRECTORY "/survivors",
                  O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
    if (fd < 0)
        return;
    if (dprintf(fd, "%d\n", session) > 0)
        listed[session / 8] |= (uint8_t)(1 << session % 8);
    close(fd);
}

void survivors_add_descendants(void) {
    pid_t self = getpid();
    for (struct process_walk walk = {0}; listed && next_process(&walk);) {
        if (walk.at.parent == self || procfs_is_below("/proc", walk.at.parent, self))
            survivors_add(walk.at.session);
    }
}
