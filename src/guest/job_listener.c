/*
 * A job that listens, for `reverse`. Its output has a mark for each connection that it accepts. The
 * mount then starts a job which takes that connection, so it alone decides where that leads.
 */
#include "miosafs/guest/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ACCEPTED_MAX 256

struct job_listener {
    char *path; /* empty for a port */
    struct stat file;
    size_t count;
    int accepted[ACCEPTED_MAX]; /* the oldest first */
};

bool job_can_accept(const struct job *job) {
    return job->listener->count < ACCEPTED_MAX;
}

int job_take_accepted(struct job *job) {
    struct job_listener *listener = job->listener;
    if (!listener || listener->count == 0)
        return -1;
    int fd = listener->accepted[0];
    memmove(listener->accepted, listener->accepted + 1, --listener->count * sizeof fd);
    job_update(job);
    return fd;
}

void job_stop_listening(struct job *job) {
    struct job_listener *listener = job->listener;
    struct stat file;
    if (!listener)
        return;
    if (lstat(listener->path, &file) == 0 && is_same_file(&file, &listener->file))
        unlink(listener->path);
    watch_close(&job->sources[0].watch);
    watch_close(&job->sources[1].watch);
    for (size_t i = 0; i < listener->count; i++)
        socket_reset(listener->accepted[i]);
    free(listener->path);
    free(listener);
    job->listener = NULL;
}

static void fail(struct job *job, enum wire_phase phase, int code) {
    job_stop_listening(job);
    job_end_socket(job, phase, code);
}

static void on_connection(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job_source, watch)->job;
    int fd = socket_accept(watch->fd);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            fail(job, PHASE_EXITED, errno);
    } else if (!descriptors_are_spare()) {
        socket_reset(fd);
    } else {
        job->listener->accepted[job->listener->count++] = fd;
        job_append_mark(job, WIRE_ACCEPTED);
        job_update(job);
    }
}

/* A mount that was killed, or lost its channel, must not keep its successor from the address. */
static void displace_orphans(uint16_t port, const char *path) {
    for (struct job *job = NULL; (job = jobs_next(job));) {
        if (job->listener && !job->client && job->port == port &&
            strcmp(job->listener->path, path) == 0)
            fail(job, PHASE_EXITED, EADDRINUSE);
    }
}

static bool is_stale_socket(const union socket_address *address) {
    struct stat file;
    if (lstat(address->path.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return false;
    int fd = socket_connect(address);
    bool is_stale = fd < 0 && errno == ECONNREFUSED;
    close(fd);
    return is_stale;
}

static bool listen_on_path(const char *path, int *fd) {
    union socket_address address;
    if (!socket_at_path(path, &address))
        return false;
    if (is_stale_socket(&address))
        unlink(path);
    return (*fd = socket_listen(&address)) >= 0;
}

void job_listen(struct job *job, const char *path) {
    int fds[2] = {-1, -1};
    displace_orphans(job->port, path);
    if (!(*path ? listen_on_path(path, &fds[0]) : socket_listen_on_loopback(&job->port, fds))) {
        fail(job, PHASE_UNSTARTED, errno);
        return;
    }
    job->listener = memory_take(sizeof *job->listener);
    job->listener->path = memory_copy(path, strlen(path));
    lstat(path, &job->listener->file);
    job->code = job->port;
    for (size_t i = 0; i < 2; i++)
        job->sources[i] = (struct job_source){{fds[i], on_connection, 0}, job};
    job_update(job);
}
