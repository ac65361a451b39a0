/* A job that is a connection. Each direction ends by itself, and the job when both have. */
#include "miosafs/guest/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

static void end(struct job *job, enum wire_phase phase, int code) {
    watch_close(&job->connecting);
    job_close_input(job);
    job->phase = phase;
    job->code = code;
    job_report_state(job);
}

static void on_connected(struct fd_watch *watch);

/* IPv6 comes second. A guest may have none, so its failures count as the first refusal. */
static bool gives_up(struct job *job, int code) {
    bool is_last = job->tries_ipv6 || code != ECONNREFUSED;
    watch_close(&job->connecting);
    if (is_last)
        end(job, PHASE_UNSTARTED, job->tries_ipv6 ? ECONNREFUSED : code);
    job->tries_ipv6 = true;
    return is_last;
}

static void try_connecting(struct job *job) {
    do
        job->connecting =
            (struct fd_watch){spawn_connect(job->tries_ipv6, job->port), on_connected, 0};
    while (job->connecting.fd < 0 && !gives_up(job, errno));
    watch_set(&job->connecting, EPOLLOUT);
}

static void on_connected(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job, connecting);
    int code = 0;
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (!code &&
        (!descriptors_are_spare() || (job->input.fd = fcntl(watch->fd, F_DUPFD_CLOEXEC, 0)) < 0))
        code = errno;
    if (code) {
        if (!gives_up(job, code))
            try_connecting(job);
        return;
    }
    watch_set(watch, 0);
    int fds[2] = {watch->fd, -1};
    watch->fd = -1;
    job_append_mark(job, WIRE_CONNECTED);
    job_watch_output(job, fds);
    job_deliver_input(job);
}

void job_connect(struct job *job, uint16_t port) {
    job->was_reaped = true;
    job->port = port;
    if (descriptors_are_spare())
        try_connecting(job);
    else
        end(job, PHASE_UNSTARTED, errno);
}

void job_follow_socket(struct job *job) {
    if (job->phase == PHASE_RUNNING && job->connecting.fd < 0 && job->sources[0].watch.fd < 0 &&
        (job->input.fd < 0 || job->code))
        end(job, PHASE_EXITED, job->code);
}

/* A server must not take input that was cut short for the whole. */
void job_abort_socket(struct job *job) {
    setsockopt(job->input.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    watch_close(&job->connecting);
}
