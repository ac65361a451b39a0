/* A job's process, from its start to its end. */
#include "miosafs/guest/job.h"

#include "miosafs/guest/processes.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define TIMEOUT_MAX_SEC (366 * 86400)
#define HANGUP_GRACE_MS 3000
/* Children such as the tee of `exec > >(tee log)` get this long to finish a command's output. */
#define LAST_OUTPUT_MS 1000
/* A pipe's reader gets their output for as long as it comes with no longer a silence than this. */
#define PIPE_SILENCE_MS 3000
#define LAST_OUTPUT_CHECK_MS 20

void job_start(struct job *job, const struct spawn_request *request) {
    struct spawned spawned;
    job->started_at = loop_now();
    if (job->kind == KIND_SOCKET) {
        job_open_socket(job, request);
        return;
    }
    if (job->kind != KIND_TERMINAL && !job->runs_own_program)
        job_watch_health(job);
    if (!spawn_run(request, &job->client->inherited, &spawned)) {
        job->was_reaped = job->input_has_ended = true;
        job->phase = PHASE_UNSTARTED;
        job->code = errno;
        return;
    }
    survivors_add(spawned.pid);
    job->pid = spawned.pid;
    job->script_path = spawned.script_path;
    job->input.fd = spawned.input;
    job->input_has_ended = spawned.input < 0;
    if (request->fields[START_TAKES_CUES] && job->kind == KIND_PIPE) {
        job_watch_cues(job, spawned.outputs[1]);
        spawned.outputs[1] = -1;
    }
    job_watch_output(job, spawned.outputs);
    job_limit_time(job, request->fields[START_TIMEOUT_SEC]);
    job_save(job);
    job_follow_typing(job, true); /* a terminal's first prompt is an answer too */
}

void job_signal(struct job *job, int number) {
    job->last_signal = number;
    if (!job->was_reaped || alarm_is_set(&job->ending))
        kill(-job->pid, number);
}

void job_kill(struct job *job, enum wire_phase final_phase, int code) {
    if (job->phase != PHASE_RUNNING || job->kind == KIND_SOCKET)
        return;
    /* A shell that ended in time keeps its status, and its children live on. */
    bool ended_in_time = job->was_reaped && final_phase == PHASE_TIMED_OUT;
    if (job->final_phase <= PHASE_EXITED && final_phase != PHASE_EXITED && !ended_in_time) {
        job->final_phase = final_phase;
        job->code = code;
    }
    job->last_signal = ended_in_time ? SIGALRM : SIGKILL;
    if (!ended_in_time)
        processes_kill_session(job->pid);
}

/* The session's id may be in use again, so this needs a member that still has one of its pipes. */
void job_kill_leftovers(const struct job *job) {
    if (job->loss >= LOSS_INTERRUPTED && job->phase != PHASE_RUNNING &&
        (close(processes_open_pipe(job->pid, job->pipes[0])) == 0 ||
         close(processes_open_pipe(job->pid, job->pipes[1])) == 0))
        processes_kill_session(job->pid);
}

static void on_time_up(struct alarm *alarm) {
    job_kill(OWNER_OF(alarm, struct job, time_limit), PHASE_TIMED_OUT, 0);
}

void job_limit_time(struct job *job, uint64_t timeout_sec) {
    job->timeout_sec = MIN(timeout_sec, TIMEOUT_MAX_SEC);
    if (timeout_sec && job->phase == PHASE_RUNNING)
        alarm_set(&job->time_limit, job->started_at + (int64_t)job->timeout_sec * 1000 - loop_now(),
                  on_time_up);
}

static void close_streams(struct job *job) {
    job_close_input(job);
    alarm_clear(&job->foreground.check);
    watch_close(&job->cues);
    job_follow_cues(job);
    watch_close(&job->sources[0].watch);
    watch_close(&job->sources[1].watch);
}

static void finish(struct job *job) {
    alarm_clear(&job->ending);
    alarm_clear(&job->time_limit);
    job_drain_output(job);
    for (size_t i = 0; job->kind != KIND_TERMINAL && i < 2; i++) {
        if (job->sources[i].watch.fd < 0)
            continue;
        job->left_output_open = job->last_signal != SIGKILL;
        spawn_drain(job->sources[i].watch.fd);
    }
    close_streams(job);
    survivors_add_descendants();
    job->phase = job->final_phase;
    if (job->loss == LOSS_STATUS && job->last_signal == SIGKILL)
        job->loss = LOSS_OUTPUT;
    job_save(job);
    job_send_health(job);
    job_report_state(job);
}

static bool follows_children(const struct job *job) {
    return job->kind == KIND_PIPE && !job->last_signal;
}

void job_on_output(struct job *job) {
    if (job->was_reaped && follows_children(job))
        job->quiet_since = job->checked_at = loop_now();
}

static bool may_wait_longer(const struct job *job) {
    int64_t waited_ms = loop_now() - job->quiet_since;
    if (follows_children(job))
        return job->drains || waited_ms < PIPE_SILENCE_MS;
    return job->kind != KIND_TERMINAL && waited_ms < LAST_OUTPUT_MS && kill(-job->pid, 0) == 0;
}

static void await_last_output(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, ending);
    bool may_print = job->sources[0].watch.fd >= 0 || job->sources[1].watch.fd >= 0;
    /* Time in which they wait for a slow reader does not count. */
    if (!job->sources[0].watch.events && !job->sources[1].watch.events)
        job->quiet_since += loop_now() - job->checked_at;
    job->checked_at = loop_now();
    if (may_print && may_wait_longer(job))
        alarm_set(alarm, LAST_OUTPUT_CHECK_MS, await_last_output);
    else
        finish(job);
}

void job_on_source_ended(struct job *job) {
    if (job->kind == KIND_SOCKET)
        job_follow_socket(job);
    else if (job->was_reaped)
        alarm_set(&job->ending, 0, await_last_output);
}

static void remove_script(struct job *job) {
    if (job->script_path)
        unlink(job->script_path);
    free(job->script_path);
    job->script_path = NULL;
}

bool job_repair(struct job *job) {
    bool needs_script = job->script_size > 0 && !job->was_reaped && !job->is_closed;
    if (needs_script && (!job->script_path || access(job->script_path, F_OK) != 0)) {
        remove_script(job);
        job->script_path = script_store(job->script, job->script_size, job->pid);
    }
    if (job_is_to_be_saved(job))
        job_repair_saving(job);
    return needs_script || job_is_to_be_saved(job);
}

void job_on_reaped(struct job *job, int status) {
    job->was_reaped = true;
    job->quiet_since = job->checked_at = loop_now();
    remove_script(job);
    if (job->final_phase == PHASE_RUNNING) {
        job->final_phase = PHASE_EXITED;
        job->code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        job->lacked_memory = job->code == 128 + SIGKILL && job->last_signal != SIGKILL &&
                             job->kind != KIND_TERMINAL && job_saw_kill_for_memory(job);
    }
    if (!job->is_closed)
        await_last_output(&job->ending);
}

static void on_hang_up_ignored(struct alarm *alarm) {
    job_signal(OWNER_OF(alarm, struct job, ending), SIGKILL);
}

void job_close(struct job *job) {
    job->is_closed = true;
    job->client = NULL;
    chain_remove(&job->turn);
    chain_remove(&job->bulk_turn);
    if (job->kind == KIND_SOCKET)
        job_abort_socket(job);
    /* A command dies before its input closes, or it could take a part of that for the whole. */
    if (job->kind != KIND_TERMINAL && !job->runs_own_program)
        job_kill(job, PHASE_EXITED, 0);
    close_streams(job);
    alarm_clear(&job->time_limit);
    alarm_clear(&job->ending);
    alarm_clear(&job->orphaned);
    alarm_clear(&job->state_delay);
    alarm_clear(&job->stalled);
    remove_script(job);
    job_unsave(job);
    job_kill_leftovers(job);
    if ((job->kind == KIND_TERMINAL || job->runs_own_program) && !job->was_reaped)
        alarm_set(&job->ending, HANGUP_GRACE_MS, on_hang_up_ignored);
}

void job_destroy(struct job *job) {
    assert(job->is_closed && job->was_reaped && job->queued == 0 && !job->saving.path);
    assert(!job->turn.next && !job->bulk_turn.next && !job->cue_link.next);
    alarm_clear(&job->ending);
    chain_remove(&job->link);
    output_store_finish(&job->output);
    free(job->modes.entries);
    free(job->name);
    free(job->script);
    free(job);
}
