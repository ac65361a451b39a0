/* A new holder's jobs, from the files that earlier holders saved. Those files are not trusted. */
#include "miosafs/guest/job.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/processes.h"

#include <stdlib.h>
#include <string.h>

#define KILLED_STATUS 137

static enum save_place place_of(const char *path) {
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *lasting = home_path(HOME_FOR_KEEPING, rank, false, strrchr(path, '/') + 1);
        struct stat own, other;
        if (lasting && lstat(lasting, &other) == 0 && lstat(path, &own) == 0 &&
            is_same_file(&own, &other))
            return SAVED_FOR_KEEPING;
    }
    return SAVED_FOR_NOW;
}

bool job_is_older_than(const struct job *job, const struct kept_file *file) {
    const uint64_t *fields = file->state.fields;
    bool has_ended = job->phase != PHASE_RUNNING;
    return has_ended == (fields[KEPT_PHASE] != PHASE_RUNNING) ? job->output.end < fields[KEPT_SAVED]
                                                              : !has_ended;
}

void job_load(struct job *job, const struct kept_file *file, int fd, const char *path) {
    const uint64_t *fields = file->state.fields;
    bool is_whole = fields[KEPT_SAVED] == fields[KEPT_END];
    output_store_finish(&job->output);
    free(job->name);
    free(job->script);
    job->kind = KIND_COMMAND;
    job->name = file->name;
    job->script = file->script;
    job->script_size = file->script_size;
    job->is_kept = job->was_reaped = job->input_has_ended = true;
    job->started_at = loop_now() - MAX(loop_unix_now() - (int64_t)fields[KEPT_STARTED_MS], 0);
    job->timeout_sec = fields[KEPT_TIMEOUT_SEC];
    job->sandbox = fields[KEPT_SANDBOX];
    job->pid = (pid_t)fields[KEPT_PID];
    job->phase = (enum wire_phase)fields[KEPT_PHASE];
    job->code = (int)fields[KEPT_CODE];
    job->loss = MAX((enum wire_loss)fields[KEPT_LOSS], is_whole ? LOSS_NONE : LOSS_OUTPUT);
    job->left_output_open = fields[KEPT_LEFT_OPEN] != 0;
    job->output = (struct output_store){fields[KEPT_FIRST], fields[KEPT_SAVED], fields[KEPT_SAVED],
                                        .file = fd, .first_at = file->output_at};
    job->loaded_end = fields[KEPT_SAVED];
    job->was_cut = file->was_cut;
    job->born = fields[KEPT_BORN];
    memcpy(job->pipes, &fields[KEPT_STDOUT], sizeof job->pipes);
    char *own_path = memory_copy(path, strlen(path)); /* `path` does not outlast home_path */
    job_set_place(job, place_of(own_path), own_path);
}

/* What it printed with no holder is gone, and so will its status be. */
static void adopt(struct job *job) {
    int fds[2] = {-1, -1};
    for (size_t i = 0; i < 2; i++)
        fds[i] = processes_open_pipe(job->pid, job->pipes[i]);
    job->was_reaped = false;
    job->loss = LOSS_STATUS;
    if (job->was_cut)
        job_skip_output(job, job->output.end + 1);
    survivors_add(job->pid);
    job_watch_output(job, fds);
}

void job_skip_unsaved(struct job *job, uint64_t offset) {
    uint64_t loaded_end = job->loaded_end, end = job->output.end;
    if (job->loss && offset > loaded_end && (job->phase == PHASE_RUNNING || end > loaded_end))
        job_skip_output(job, MAX(MIN(offset, KEPT_NUMBER_MAX), end) + 1);
}

void job_resume(struct job *job) {
    if (job->phase == PHASE_RUNNING && processes_is_alive(job->pid, job->born)) {
        adopt(job);
    } else if (job->phase == PHASE_RUNNING) {
        job->phase = PHASE_EXITED;
        job->code = KILLED_STATUS;
        job->loss = MAX(job->loss, LOSS_INTERRUPTED);
    }
    job_limit_time(job, job->timeout_sec);
}
