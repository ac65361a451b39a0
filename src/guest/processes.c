#include "miosafs/guest/processes.h"

#include "miosafs/procfs/process.h"

#include <dirent.h>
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
#define SURVIVORS_DIRECTORY "/run/soma"

/* A bit for each number in the list of survivors; NULL where there is no such list. */
static uint8_t *listed;

static void visit_all(void (*visit)(const struct procfs_process *, pid_t *), pid_t *argument) {
    DIR *directory = opendir("/proc");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct procfs_process facts;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && procfs_look("/proc", pid, &facts))
            visit(&facts, argument);
    }
    closedir(directory);
}

static void kill_if_in(const struct procfs_process *facts, pid_t *session) {
    if (facts->session == *session && facts->group > 1)
        kill(-facts->group, SIGKILL);
}

void processes_kill_session(pid_t session) {
    kill(-session, SIGKILL);
    visit_all(kill_if_in, &session);
}

static void note_member(const struct procfs_process *facts, pid_t group_and_member[2]) {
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

static void add_if_below(const struct procfs_process *facts, pid_t *holder) {
    pid_t self = *holder;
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
