/*
 * A kept command's output and status go to the guest's disk as they come, so that they outlast the
 * holder and a stop. Where the disk fails they stay in memory, and each repair tries again.
 */
#include "miosafs/guest/job.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/processes.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* More is not copied to a new file: the holder would stall, and its owner may have wanted room. */
#define COPY_MAX (64 * 1024 * 1024)
#define SMALL_COPY (64 * 1024)
#define NAME_BYTES 32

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
        [KEPT_STARTED_MS] = (uint64_t)MAX(loop_unix_now() - (loop_now() - job->started_at), 0),
        [KEPT_SANDBOX] = job->sandbox,
        [KEPT_PID] = (uint64_t)job->pid,
        [KEPT_BORN] = job->born,
        [KEPT_STDOUT] = job->pipes[0],
        [KEPT_STDERR] = job->pipes[1],
    };
    return kept_file_write_state(fd, job->id, fields);
}

static void note_process(struct job *job) {
    if (job->born || job->was_reaped)
        return;
    job->born = processes_birth(job->pid);
    for (size_t i = 0; i < 2; i++) {
        struct stat status;
        if (fstat(job->sources[i].watch.fd, &status) == 0)
            job->pipes[i] = status.st_ino;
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

void job_set_place(struct job *job, enum save_place place, char *path) {
    assert(path ? place != SAVED_NOWHERE && job->output.file >= 0 : place == SAVED_NOWHERE);
    free(job->saving.path);
    job->saving.path = path;
    job->saving.place = place;
}

void job_unsave(struct job *job) {
    char name[NAME_BYTES];
    if (job->saving.path || job->output.file >= 0) {
        write_name(job, name);
        home_remove(name, NULL);
    }
    job_set_place(job, SAVED_NOWHERE, NULL);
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
    output_store_take_copy(&job->output, fd, kept_file_output_at(job->name, job->script_size));
    job_set_place(job, purpose == HOME_FOR_KEEPING ? SAVED_FOR_KEEPING : SAVED_FOR_NOW, path);
    return 0;
}

static int save_more(struct job *job) {
    if (job->output.file < 0)
        return 0;
    int code = output_store_spill(&job->output) ? 0 : errno;
    job->saving.writes = code ? WRITES_REFUSED : WRITES_DIRTY;
    return write_state(job, job->output.file, job->output.start) ? code : errno;
}

void job_lose_output(struct job *job) {
    job_unsave(job);
    output_store_drop_file(&job->output);
    job_report_state(job);
}

/* A file that outlasts a stop is never given up for one that may not. */
void job_save(struct job *job) {
    if (!job_is_to_be_saved(job))
        return;
    if (output_store_is_damaged(&job->output))
        job_lose_output(job);
    int code = save_more(job);
    if (code || job->saving.place != SAVED_FOR_KEEPING) {
        int refusal = save_anew(job, HOME_FOR_KEEPING);
        if (refusal && !job->saving.path)
            save_anew(job, HOME_FOR_NOW);
        code = refusal && code ? code : refusal;
        if (job->saving.writes != WRITES_REFUSED || job->output.start == job->output.end)
            job->saving.writes = WRITES_DIRTY;
    }
    if (code != job->saving.error)
        job_report_state(job);
    job->saving.error = code;
}

void job_save_output(struct job *job) {
    if (!job->saving.error)
        job_save(job);
    else if (job->saving.writes != WRITES_REFUSED && !output_store_is_damaged(&job->output))
        save_more(job);
}

void job_skip_output(struct job *job, uint64_t offset) {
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

void job_repair_saving(struct job *job) {
    if (!is_in_place(job))
        job_set_place(job, SAVED_NOWHERE, NULL);
    if (job->saving.place != SAVED_FOR_KEEPING || job->saving.error ||
        output_store_is_damaged(&job->output)) {
        job_save(job);
        job_update(job);
    }
    /* A stop may not sync the disk. An fsync would hold up every other job. */
    if (job->saving.writes != WRITES_FLUSHED)
        sync_file_range(job->output.file, 0, 0, SYNC_FILE_RANGE_WRITE);
    if (job->saving.writes == WRITES_DIRTY)
        job->saving.writes = WRITES_FLUSHED;
}
