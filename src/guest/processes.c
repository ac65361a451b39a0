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
#define ANCESTORS_MAX 256
/* A shell parks a descriptor that it has redirected at 10 or just above. */
#define PIPE_SEARCH_MAX 32
#define SURVIVORS_DIRECTORY "/run/soma"

/* A bit for each number in the list of survivors; NULL where there is no such list. */
static uint8_t *listed;

static void visit_all(void (*visit)(const struct procfs_process *, void *), void *context) {
    DIR *directory = opendir("/proc");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct procfs_process facts;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && procfs_look("/proc", pid, &facts))
            visit(&facts, context);
    }
    closedir(directory);
}

static void kill_if_in(const struct procfs_process *facts, void *session) {
    if (facts->session == *(pid_t *)session && facts->group > 1)
        kill(-facts->group, SIGKILL);
}

void processes_kill_session(pid_t session) {
    kill(-session, SIGKILL);
    visit_all(kill_if_in, &session);
}

static void note_stopped(const struct procfs_process *facts, void *session) {
    if (facts->session == *(pid_t *)session && facts->state == 'T')
        *(pid_t *)session = -1;
}

bool processes_are_stopped_in(pid_t session) {
    visit_all(note_stopped, &session);
    return session < 0;
}

static void note_member(const struct procfs_process *facts, void *context) {
    pid_t *group_and_member = context;
    if (facts->group == group_and_member[0] && facts->state != 'Z')
        group_and_member[1] = facts->pid;
}

void processes_name_group(pid_t group, char *name, size_t capacity) {
    pid_t group_and_member[] = {group, group};
    struct procfs_process leader;
    if (!procfs_look("/proc", group, &leader) || leader.state == 'Z')
        visit_all(note_member, group_and_member);
    procfs_read("/proc", group_and_member[1], "comm", name, capacity);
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

struct pipe_search {
    pid_t session;
    ino_t inode;
    int fd;
};

static void open_if_held(const struct procfs_process *facts, void *context) {
    struct pipe_search *search = context;
    for (int fd = 0; facts->session == search->session && search->fd < 0 && fd < PIPE_SEARCH_MAX;
         fd++) {
        char path[64];
        struct stat status;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", facts->pid, fd);
        if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode) &&
            status.st_ino == search->inode && (shares_files(facts->pid) || errno != EXDEV))
            search->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
}

int processes_open_pipe(pid_t session, ino_t inode) {
    struct pipe_search search = {session, inode, -1};
    if (session > 1)
        visit_all(open_if_held, &search);
    return search.fd;
}

bool processes_have_pipe(pid_t session, ino_t inode) {
    return close(processes_open_pipe(session, inode)) == 0;
}

static bool is_own(pid_t pid) {
    struct stat status;
    return look_into(pid, "", &status, 0) == 0 && status.st_uid == geteuid() && shares_files(pid);
}

static void visit_if_leader(const struct procfs_process *facts, void *visit) {
    if (facts->pid == facts->session && is_own(facts->pid))
        (*(void (**)(pid_t))visit)(facts->pid);
}

void processes_visit_leaders(void (*visit)(pid_t leader)) {
    visit_all(visit_if_leader, (void *)&visit);
}

/* A holder's child looks like it until its exec, and is younger. */
static void note_holder(const struct procfs_process *facts, void *context) {
    static const char wanted[] = "miosafs-guest\0hold";
    struct procfs_process *eldest = context;
    char words[sizeof wanted + 2];
    if ((!eldest->pid || facts->born < eldest->born) &&
        procfs_read("/proc", facts->pid, "cmdline", words, sizeof words) == sizeof wanted &&
        memcmp(words, wanted, sizeof wanted) == 0 && is_own(facts->pid))
        *eldest = *facts;
}

pid_t processes_find_holder(void) {
    struct procfs_process eldest = {0};
    visit_all(note_holder, &eldest);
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

static void add_if_below(const struct procfs_process *facts, void *holder) {
    pid_t self = *(pid_t *)holder;
    struct procfs_process above = *facts;
    for (int i = 0; i < ANCESTORS_MAX && above.parent > 1 && above.parent != self; i++) {
        if (!procfs_look("/proc", above.parent, &above))
            return;
    }
    if (above.parent == self)
        survivors_add(facts->session);
}

void survivors_add_descendants(void) {
    if (listed)
        visit_all(add_if_below, &(pid_t){getpid()});
}
