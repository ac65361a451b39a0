/* Which program has a terminal. No event tells, so it looks for a while after each activity. */
#include "miosafs/guest/job.h"

#include "miosafs/guest/processes.h"

#include <string.h>
#include <unistd.h>

#define FIRST_CHECK_MS 50
#define LAST_CHECK_MS 3200

/* The terminal's first process may have become another program, by `exec`. */
static bool names_shell(const char *name) {
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"};
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++) {
        if (strcmp(name, shells[i]) == 0)
            return true;
    }
    return false;
}

static void check_foreground(struct job *job) {
    struct job_foreground *known = &job->foreground;
    char name[sizeof known->name] = "";
    known->group = tcgetpgrp(job->sources[0].watch.fd);
    if (known->group > 0)
        processes_name_group(known->group, name, sizeof name);
    known->may_have_stopped |= known->group != job->pid;
    bool is_shell = !known->may_have_stopped && names_shell(name);
    if (is_shell == known->is_shell && strcmp(name, known->name) == 0)
        return;
    known->is_shell = is_shell;
    memcpy(known->name, name, sizeof name);
    job_report_state(job);
}

static void on_check_due(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, foreground.check);
    /* This takes a walk through /proc, for which no prompt should wait. */
    if (job->foreground.may_have_stopped && job->foreground.group == job->pid)
        job->foreground.may_have_stopped = processes_are_stopped_in(job->pid);
    check_foreground(job);
    if (job->foreground.check_delay_ms < LAST_CHECK_MS)
        alarm_set(alarm, job->foreground.check_delay_ms *= 2, on_check_due);
}

void job_follow_foreground(struct job *job) {
    struct job_foreground *known = &job->foreground;
    if (job->kind != KIND_TERMINAL || job->sources[0].watch.fd < 0)
        return;
    if (tcgetpgrp(job->sources[0].watch.fd) != known->group)
        check_foreground(job);
    if (known->check_delay_ms != FIRST_CHECK_MS)
        alarm_set(&known->check, known->check_delay_ms = FIRST_CHECK_MS, on_check_due);
}
