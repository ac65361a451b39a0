/*
 * Which program has a terminal, and whether it waits for input. No event tells, so the holder looks
 * once the terminal has fallen quiet, and then ever more rarely while the answer may change.
 */
#include "miosafs/guest/job.h"

#include "miosafs/guest/processes.h"
#include "miosafs/procfs/process.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A look comes after this much quiet, so that no keystroke waits for it; but not much later. */
#define QUIET_MS 2
#define POSTPONED_MAX_MS 50
/* A timer that is due so soon slows each wait, so it is later within a line, and in a flood. */
#define LONG_QUIET_MS 12
/* Whatever it finds, a few more follow for this long. */
#define FOLLOWING_MS 3000
#define FIRST_FOLLOWING_MS 50
#define POLL_MS 1000
/* The time between looks, as a multiple of their cost: for one terminal, and for all polls. */
#define REST_FACTOR 10
#define POLL_REST_FACTOR 50

/* The terminal's first process may have become another program, by `exec`. */
static bool names_shell(const char *name) {
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"};
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++) {
        if (strcmp(name, shells[i]) == 0)
            return true;
    }
    return false;
}

static void check_name(struct job *job) {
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

/*
 * That of the foreground's own shell, or of the one that started it. Behind another kind of shell,
 * or a program like ssh, later commands may have ended unseen.
 */
static int last_status(const struct job *job, const struct terminal_look *look) {
    struct procfs_process member;
    if (look->waiting == WAITING_UNKNOWN || look->may_go_on || !look->member)
        return -1;
    int status = bash_last_status(look->member);
    if (status >= 0 || names_shell(job->foreground.name))
        return status;
    return procfs_look("/proc", look->member, &member) ? bash_last_status(member.parent) : -1;
}

static void follow_memory(struct job *job, const struct terminal_look *look, int status) {
    bool was_busy = job->foreground.look.waiting == WAITING_NO;
    if (look->waiting == WAITING_NO && !was_busy)
        job_watch_health(job);
    else if (look->waiting != WAITING_NO && was_busy)
        job->lacked_memory |= status == 128 + SIGKILL && job_saw_kill_for_memory(job);
}

static void take_look(struct job *job) {
    struct job_foreground *known = &job->foreground;
    int master = job->sources[0].watch.fd;
    struct terminal_look look =
        waiting_look(master, job->pid, job->queued > 0 || alarm_is_set(&job->resizing));
    /* The answer is complete only once its last output has been read. */
    if (wire_is_waiting(look.waiting) &&
        (known->has_unseen_input || !wire_is_waiting(known->look.waiting)) &&
        poll(&(struct pollfd){master, POLLIN, 0}, 1, 0) != 0)
        look.waiting = WAITING_NO;
    known->may_have_stopped = look.has_stopped;
    check_name(job);
    int status = last_status(job, &look);
    follow_memory(job, &look, status);
    if (known->has_typed_line && look.waiting != WAITING_NO) {
        known->has_typed_line = false;
        job_send_health(job);
    }
    if (known->has_unseen_input || look.waiting != known->look.waiting ||
        look.may_go_on != known->look.may_go_on || look.is_relay != known->look.is_relay ||
        look.has_background != known->look.has_background || status != known->last_status)
        job_report_state(job);
    if (look.waiting != known->look.waiting) /* as a process ends, that may be for a moment */
        known->active_at = loop_now();
    known->has_unseen_input = false;
    known->look = look;
    known->last_status = status;
}

/* Each poll books its time, so that many busy terminals do not keep the holder busy. */
static int64_t poll_delay_ms(int64_t cost_us) {
    static int64_t booked_until_us;
    int64_t now_us = loop_now_us(), at_us = MAX(now_us + POLL_MS * 1000, booked_until_us);
    booked_until_us = at_us + cost_us * POLL_REST_FACTOR;
    return (at_us - now_us) / 1000;
}

static void on_look_due(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, foreground.check);
    struct job_foreground *known = &job->foreground;
    if (job->sources[0].watch.fd < 0)
        return;
    int64_t began_us = loop_now_us();
    take_look(job);
    int64_t cost_us = loop_now_us() - began_us, quiet_ms = loop_now() - known->active_at;
    int64_t rest_ms = MIN(cost_us * REST_FACTOR / 1000, POLL_MS);
    known->rested_at = loop_now() + MIN(rest_ms, POSTPONED_MAX_MS);
    known->postponed_until = 0;
    bool is_settled = wire_is_waiting(known->look.waiting);
    if (quiet_ms < FOLLOWING_MS)
        alarm_set(alarm,
                  is_settled ? MAX(3 * quiet_ms, FIRST_FOLLOWING_MS)
                             : MAX(MAX(quiet_ms / 4, QUIET_MS), rest_ms),
                  on_look_due);
    else if (known->look.waiting == WAITING_NO || known->look.is_timed)
        alarm_set(alarm, poll_delay_ms(cost_us), on_look_due);
}

void job_follow_foreground(struct job *job) {
    struct job_foreground *known = &job->foreground;
    if (job->kind != KIND_TERMINAL || job->sources[0].watch.fd < 0)
        return;
    if (tcgetpgrp(job->sources[0].watch.fd) != known->group)
        check_name(job);
    int64_t now = loop_now();
    if (now - known->active_at > QUIET_MS)
        known->active_since = now;
    known->active_at = now;
    if (!known->postponed_until)
        known->postponed_until = now + POSTPONED_MAX_MS;
    bool awaits_answer = (known->has_typed_line || known->look.waiting == WAITING_NO) &&
                         now - known->active_since < LONG_QUIET_MS;
    int64_t due_at = MIN(now + (awaits_answer ? QUIET_MS : LONG_QUIET_MS), known->postponed_until);
    alarm_set(&known->check, MAX(due_at, known->rested_at) - now, on_look_due);
}

void job_follow_typing(struct job *job, bool ends_line) {
    if (job->kind != KIND_TERMINAL)
        return;
    job->foreground.has_unseen_input = true;
    job->foreground.has_typed_line |= ends_line;
    job->lacked_memory &= !ends_line;
    job_follow_foreground(job);
}
