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
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* More is not copied to a new file: the holder would stall, and its owner may have wanted room. */
#define COPY_MAX (64 * 1024 * 1024)
#define SMALL_COPY (64 * 1024)
#define NAME_BYTES 32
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

/* A copy that is tried each second must not fill the disk each second. */
static bool has_room(int fd, uint64_t size) {
    struct statvfs disk;
    bool has = size <= SMALL_COPY || fstatvfs(fd, &disk) != 0 ||
               (uint64_t)disk.f_bavail * disk.f_frsize >= 2 * size;
    errno = ENOSPC;
    return has;
}

static bool fill(int fd, void *context) {
    const struct job *job = context;
    return has_room(fd, job->output.end - job->output.first) &&
           kept_file_describe(fd, job->name, job->script, job->script_size) &&
           output_store_copy(&job->output, fd, kept_file_output_at(job->name, job->script_size)) &&
           write_state(job, fd, job->output.end);
}

static void write_name(const struct job *job, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, JOB_FILE_PREFIX "%016llx", (unsigned long long)job->id);
}

static void forget_path(struct job *job) {
    free(job->saving.path);
    job->saving.path = NULL;
    job->saving.is_lasting = false;
}

void job_unsave(struct job *job) {
    char name[NAME_BYTES];
    if (job->saving.path || job->output.file >= 0) {
        write_name(job, name);
        home_remove(name, NULL);
    }
    forget_path(job);
    job->saving.error = 0;
}

/* These two return 0 or an errno. */
static int save_anew(struct job *job, enum home_purpose purpose) {
    char name[NAME_BYTES];
    int fd;
    if (job->output.end - job->output.first > COPY_MAX)
        return job->saving.path ? EFBIG : ENOENT;
    write_name(job, name);
    note_process(job);
    char *draft = home_create(purpose, JOB_FILE_PREFIX "new", &fd, fill, job);
    if (!draft)
        return errno;
    char *path = home_sibling(draft, name);
    int code = rename(draft, path) == 0 ? 0 : errno;
    if (code)
        unlink(draft);
    free(draft);
    if (code) {
        close(fd);
        free(path);
        return code;
    }
    home_remove(name, path);
    forget_path(job);
    job->saving.path = path;
    job->saving.is_lasting = purpose == HOME_FOR_KEEPING;
    output_store_take_copy(&job->output, fd, kept_file_output_at(job->name, job->script_size));
    return 0;
}

static int save_more(struct job *job) {
    if (job->output.file < 0)
        return 0;
    int code = output_store_spill(&job->output) ? 0 : errno;
    job->saving.has_changed = true;
    job->saving.is_behind = code != 0;
    return write_state(job, job->output.file, job->output.start) ? code : errno;
}

void job_lose_output(struct job *job) {
    job_unsave(job);
    output_store_drop_file(&job->output);
    job_tell_state(job);
}

/* A file that outlasts a stop is never given up for one that may not. */
void job_save(struct job *job) {
    if (!job_is_to_be_saved(job))
        return;
    if (output_store_is_damaged(&job->output))
        job_lose_output(job);
    int code = save_more(job);
    if (code || !job->saving.is_lasting) {
        int refusal = save_anew(job, HOME_FOR_KEEPING);
        if (refusal && !job->saving.path)
            save_anew(job, HOME_FOR_NOW);
        code = refusal && code ? code : refusal;
        job->saving.has_changed = true;
        job->saving.is_behind &= job->output.start < job->output.end;
    }
    if (code != job->saving.error)
        job_tell_state(job);
    job->saving.error = code;
}

void job_save_output(struct job *job) {
    if (!job->saving.error)
        job_save(job);
    else if (!job->saving.is_behind && !output_store_is_damaged(&job->output))
        save_more(job);
}

/* Gives up all output, so that the next begins at that later offset. */
static void skip_output(struct job *job, uint64_t offset) {
    job_unsave(job);
    output_store_finish(&job->output);
    job->output = (struct output_store){offset, offset, offset, .file = -1};
    job_save(job);
}

static bool is_in_place(const struct job *job) {
    struct stat named, own;
    return job->saving.path && lstat(job->saving.path, &named) == 0 &&
           fstat(job->output.file, &own) == 0 && is_same_file(&named, &own);
}

void job_tidy_saving(struct job *job) {
    if (!is_in_place(job))
        forget_path(job);
    if (!job->saving.is_lasting || job->saving.error || output_store_is_damaged(&job->output)) {
        job_save(job);
        job_update(job);
    }
    /* A stop may not sync the disk. An fsync would hold up every other job. */
    if (job->saving.has_changed)
        sync_file_range(job->output.file, 0, 0, SYNC_FILE_RANGE_WRITE);
    job->saving.has_changed = false;
}

static bool is_lasting(const char *path) {
    for (size_t rank = 0; rank < HOME_RANKS; rank++) {
        const char *lasting = home_path(HOME_FOR_KEEPING, rank, false, strrchr(path, '/') + 1);
        struct stat own, other;
        if (lasting && lstat(lasting, &other) == 0 && lstat(path, &own) == 0 &&
            is_same_file(&own, &other))
            return true;
    }
    return false;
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
    forget_path(job);
    free(job->name);
    free(job->script);
    job->kind = KIND_COMMAND;
    job->name = file->name;
    job->script = file->script;
    job->script_size = file->script_size;
    job->is_kept = job->was_reaped = job->input_has_ended = true;
    job->started_at = loop_now() - MAX(unix_now() - (int64_t)fields[KEPT_STARTED_MS], 0);
    job->timeout_sec = fields[KEPT_TIMEOUT_SEC];
    job->sandbox = fields[KEPT_SANDBOX];
    job->pid = (pid_t)fields[KEPT_PID];
    job->phase = (enum wire_phase)fields[KEPT_PHASE];
    job->code = (int)fields[KEPT_CODE];
    job->loss = MAX((enum wire_loss)fields[KEPT_LOSS], is_whole ? LOSS_NONE : LOSS_OUTPUT);
    job->left_output_open = fields[KEPT_LEFT_OPEN] != 0;
    job->output = (struct output_store){fields[KEPT_FIRST], fields[KEPT_SAVED], fields[KEPT_SAVED],
                                        .file = fd, .first_at = file->output_at};
    job->saving = (struct job_saving){memory_copy(path, strlen(path)), .was_cut = file->was_cut,
                                      .loaded_end = fields[KEPT_SAVED], .born = fields[KEPT_BORN],
                                      .pipes = {fields[KEPT_STDOUT], fields[KEPT_STDERR]}};
    job->saving.is_lasting = is_lasting(job->saving.path);
}

/* What it printed with no holder is gone, and so will its status be. */
static void adopt(struct job *job) {
    int fds[2] = {-1, -1};
    for (size_t i = 0; i < 2; i++)
        fds[i] = processes_open_pipe(job->pid, job->saving.pipes[i]);
    job->was_reaped = false;
    job->loss = LOSS_STATUS;
    if (job->saving.was_cut)
        skip_output(job, job->output.end + 1);
    survivors_add(job->pid);
    job_watch_output(job, fds);
}

void job_allow_for(struct job *job, uint64_t offset) {
    uint64_t loaded_end = job->saving.loaded_end, end = job->output.end;
    if (job->loss && offset > loaded_end && (job->phase == PHASE_RUNNING || end > loaded_end))
        skip_output(job, MAX(offset, end) + 1);
}

void job_resume(struct job *job) {
    if (job->phase == PHASE_RUNNING && processes_is_alive(job->pid, job->saving.born)) {
        adopt(job);
    } else if (job->phase == PHASE_RUNNING) {
        job->phase = PHASE_EXITED;
        job->code = KILLED_STATUS;
        job->loss = MAX(job->loss, LOSS_INTERRUPTED);
    }
    job_limit_time(job, job->timeout_sec);
}
