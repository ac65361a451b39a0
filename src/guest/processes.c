#include "miosafs/guest/processes.h"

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

bool process_look(pid_t pid, struct process_facts *facts) {
    enum {
        PARENT = 4, /* as proc(5) counts them */
        GROUP,
        SESSION,
        BORN = 22
    };
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/stat", pid);
    int fd = open(line, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, line, sizeof line - 1);
    close(fd);
    line[size > 0 ? size : 0] = '\0';
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") S");
    unsigned long long fields[BORN + 1] = {0};
    for (size_t i = PARENT; i <= BORN; i++)
        fields[i] = strtoull(at, &at, 10);
    *facts = (struct process_facts){(pid_t)fields[PARENT], (pid_t)fields[GROUP],
                                    (pid_t)fields[SESSION], fields[BORN]};
    return true;
}

static void visit_all(void (*visit)(const struct process_facts *, pid_t), pid_t argument) {
    DIR *directory = opendir("/proc");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct process_facts facts;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && process_look(pid, &facts))
            visit(&facts, argument);
    }
    closedir(directory);
}

static void kill_if_in(const struct process_facts *facts, pid_t session) {
    if (facts->session == session && facts->group > 1)
        kill(-facts->group, SIGKILL);
}

void processes_kill_session(pid_t session) {
    kill(-session, SIGKILL);
    visit_all(kill_if_in, session);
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

static void add_if_below(const struct process_facts *facts, pid_t self) {
    struct process_facts above = *facts;
    for (int i = 0; i < ANCESTORS_MAX && above.parent > 1 && above.parent != self; i++) {
        if (!process_look(above.parent, &above))
            return;
    }
    if (above.parent == self)
        survivors_add(facts->session);
}

void survivors_add_descendants(void) {
    if (listed)
        visit_all(add_if_below, getpid());
}
