/*
 * A kept command's output and status go to the guest's disk as they come, so that they outlast the
 * holder and a stop. Where the disk fails they stay in memory, and each tidying tries again.
 */
#include "miosafs/guest/job.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* More is not copied to a new file: the holder would stall, and its owner may have wanted room. */
#define COPY_MAX (64 * 1024 * 1024)
#define KILLED_STATUS 137

static int64_t unix_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool job_is_to_be_saved(const struct job *job) {
    return job->is_kept && job->kind == KIND_COMMAND && job->phase != PHASE_UNSTARTED &&
           !job->is_closed;
}

static bool write_state(const struct job *job, int fd, uint64_t saved) {
    const uint64_t fields[WIRE_FIELDS_MAX] = {
        [KEPT_FIRST] = job->output.first,
        [KEPT_SAVED] = saved,
        [KEPT_END] = job->output.end,
        [KEPT_PHASE] = job->phase,
        [KEPT_CODE] = (uint64_t)job->code,
        [KEPT_LOSS] = job->loss,
        [KEPT_LEFT_OPEN] = job->left_output_open,
        [KEPT_TIMEOUT_SEC] = job->timeout_sec,
        [KEPT_STARTED_MS] = (uint64_t)MAX(unix_now() - (loop_now() - job->started_at), 0),
        [KEPT_SANDBOX] = job->sandbox,
        [KEPT_PID] = (uint64_t)job->pid,
        [KEPT_BORN] = job->saving.born,
        [KEPT_STDOUT] = job->saving.pipes[0],
        [KEPT_STDERR] = job->saving.pipes[1],
    };
    return kept_file_write_state(fd, job->id, fields);
}

static void note_process(struct job *job) {
    if (job->saving.born || job->was_reaped)
        return;
    job->saving.born = processes_birth(job->pid);
    for (size_t i = 0; i < 2; i++) {
        struct stat status;
        if (fstat(job->sources[i].watch.fd, &status) == 0)
            job->saving.pipes[i] = status.st_ino;
    }
}

static bool fill(int fd, void *context) {
    const struct job *job = context;
    return kept_file_describe(fd, job->name, job->script, job->script_size) &&
           output_store_copy(&job->output, fd, kept_file_output_at(job->name, job->script_size)) &&
           write_state(job, fd, job->output.end);
}

void job_unsave(struct job *job) {
    if (job->saving.path)
        unlink(job->saving.path);
    free(job->saving.path);
    job->saving.path = NULL;
    job->saving.error = 0;
}

/* These two return 0 or an errno. */
static int save_anew(struct job *job) {
    char name[32];
    int fd;
    if (job->output.end - job->output.first > COPY_MAX)
        return ENOENT;
    snprintf(name, sizeof name, JOB_FILE_PREFIX "%016llx", (unsigned long long)job->id);
    note_process(job);
    char *path = home_create(HOME_FOR_KEEPING, name, &fd, fill, job);
    if (!path)
        return errno;
    if (job->saving.path && strcmp(job->saving.path, path) != 0)
        unlink(job->saving.path);
    free(job->saving.path);
    job->saving.path = path;
    output_store_take_copy(&job->output, fd, kept_file_output_at(job->name, job->script_size));
    return 0;
}

static int save_more(struct job *job) {
    int code = output_store_spill(&job->output) ? 0 : errno;
    return write_state(job, job->output.file, job->output.start) ? code : errno;
}

void job_lose_output(struct job *job) {
    /* The gap must end where a record begins, and a failed save may have stopped within one. */
    if (job->saving.error)
        output_store_trim(&job->output, job->output.end);
    output_store_drop_file(&job->output);
    job_unsave(job);
    job_tell_state(job);
}

void job_save(struct job *job) {
    if (!job_is_to_be_saved(job))
        return;
    if (output_store_is_damaged(&job->output))
        job_lose_output(job);
    int error = job->saving.error, code = job->output.file >= 0 ? save_more(job) : 0;
    if (code || !job->saving.path) {
        int second_code = save_anew(job);
        code = second_code && code ? code : second_code;
    }
    job->saving.error = code;
    job->saving.has_changed = true;
    if (code != error)
        job_tell_state(job);
}

static bool is_in_place(const struct job *job) {
    struct stat named, own;
    return job->saving.path && lstat(job->saving.path, &named) == 0 &&
           fstat(job->output.file, &own) == 0 && named.st_dev == own.st_dev &&
           named.st_ino == own.st_ino;
}

void job_tidy_saving(struct job *job) {
    if (!is_in_place(job)) {
        free(job->saving.path);
        job->saving.path = NULL;
    }
    if (!job->saving.path || job->saving.error || output_store_is_damaged(&job->output)) {
        job_save(job);
        job_update(job);
    }
    /* A stop may not sync the disk. An fsync would hold up every other job. */
    if (job->saving.has_changed)
        sync_file_range(job->output.file, 0, 0, SYNC_FILE_RANGE_WRITE);
    job->saving.has_changed = false;
}

/* It has outlived its holder. What it printed in between is gone, and so will its status be. */
static void adopt(struct job *job, bool is_whole) {
    int fds[2] = {-1, -1};
    for (size_t i = 0; is_whole && i < 2; i++)
        fds[i] = processes_open_pipe(job->pid, job->saving.pipes[i]);
    job->was_reaped = false;
    job->loss = LOSS_STATUS;
    survivors_add(job->pid);
    job_watch_output(job, fds);
}

void job_load(struct job *job, const struct kept_file *file, int fd, const char *path) {
    const uint64_t *fields = file->state.fields;
    bool is_whole = fields[KEPT_SAVED] == fields[KEPT_END];
    job->kind = KIND_COMMAND;
    job->name = file->name;
    job->script = file->script;
    job->script_size = file->script_size;
    job->is_kept = job->was_reaped = job->input_has_ended = true;
    job->started_at = loop_now() - MAX(unix_now() - (int64_t)fields[KEPT_STARTED_MS], 0);
    job->sandbox = fields[KEPT_SANDBOX];
    job->pid = (pid_t)fields[KEPT_PID];
    job->phase = (enum wire_phase)fields[KEPT_PHASE];
    job->code = (int)fields[KEPT_CODE];
    job->loss = MAX((enum wire_loss)fields[KEPT_LOSS], is_whole ? LOSS_NONE : LOSS_OUTPUT);
    job->left_output_open = fields[KEPT_LEFT_OPEN] != 0;
    job->output = (struct output_store){fields[KEPT_FIRST], fields[KEPT_SAVED], fields[KEPT_SAVED],
                                        .file = fd, .first_at = file->output_at};
    job->saving = (struct job_saving){memory_copy(path, strlen(path)), .born = fields[KEPT_BORN],
                                      .pipes = {fields[KEPT_STDOUT], fields[KEPT_STDERR]}};
    if (job->phase == PHASE_RUNNING && processes_is_alive(job->pid, job->saving.born)) {
        adopt(job, is_whole);
    } else if (job->phase == PHASE_RUNNING) {
        job->phase = PHASE_EXITED;
        job->code = KILLED_STATUS;
        job->loss = MAX(job->loss, LOSS_INTERRUPTED);
    }
    job_limit_time(job, fields[KEPT_TIMEOUT_SEC]);
}
