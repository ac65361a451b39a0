/* A job that is a connection. Each direction ends by itself, and the job when both have. */
#include "miosafs/guest/job.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void job_end_socket(struct job *job, enum wire_phase phase, int code) {
    watch_close(&job->connecting);
    job_close_input(job);
    job->phase = phase;
    job->code = code;
    job_report_state(job);
}

/* It takes `fd` unless it fails, with errno. */
static bool carry(struct job *job, int fd) {
    if (!descriptors_are_spare() || (job->input.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return false;
    job_append_mark(job, WIRE_CONNECTED);
    job_watch_output(job, (int[]){fd, -1});
    job_deliver_input(job);
    return true;
}

static void on_connected(struct fd_watch *watch);

/* The first failure is the one to tell: a later address may be of a kind that the guest lacks. */
static void try_next(struct job *job, int code) {
    struct job_addresses *addresses = job->addresses;
    watch_close(&job->connecting);
    addresses->error = addresses->error ? addresses->error : code;
    if (addresses->tried == addresses->count) {
        job_end_socket(job, PHASE_UNSTARTED, addresses->error ? addresses->error : WIRE_NO_HOST);
        return;
    }
    union socket_address *address = &addresses->list[addresses->tried++];
    address->four.sin_port = htons(job->port); /* it has the same place in both kinds */
    job->connecting = (struct fd_watch){socket_connect(address), on_connected, 0};
    if (job->connecting.fd < 0)
        try_next(job, errno);
    else
        watch_set(&job->connecting, EPOLLOUT);
}

static void on_connected(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job, connecting);
    int fd = watch->fd, code = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    watch_set(watch, 0);
    watch->fd = -1;
    if (!code && carry(job, fd))
        return;
    watch->fd = fd;
    try_next(job, code ? code : errno);
}

static bool add_address(struct job_addresses *addresses, const char *text) {
    union socket_address address = {.any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET};
    bool is_ipv6 = address.any.sa_family == AF_INET6;
    if (addresses->count == JOB_ADDRESSES_MAX ||
        inet_pton(address.any.sa_family, text,
                  is_ipv6 ? (void *)&address.six.sin6_addr : (void *)&address.four.sin_addr) != 1)
        return false;
    addresses->list[addresses->count++] = address;
    return true;
}

/* It has a line for each address and kind of socket, and writes them all as it exits. */
static void on_resolved(struct fd_watch *watch) {
    struct job *job = OWNER_OF(watch, struct job, connecting);
    char text[PIPE_BUF] = "", *rest;
    const char *previous = "";
    if (read(watch->fd, text, sizeof text - 1) < 0)
        job->addresses->error = errno;
    for (char *word = text; (word = strtok_r(word, " \t\n", &rest)); word = NULL) {
        if (strcmp(word, "STREAM") == 0)
            add_address(job->addresses, previous);
        previous = word;
    }
    try_next(job, 0);
}

static void connect_to(struct job *job, const char *host) {
    job->addresses = memory_take(sizeof *job->addresses);
    if (*host ? add_address(job->addresses, host)
              : add_address(job->addresses, "127.0.0.1") && add_address(job->addresses, "::1")) {
        try_next(job, 0);
        return;
    }
    job->connecting = (struct fd_watch){spawn_resolve(host), on_resolved, 0};
    if (job->connecting.fd < 0)
        try_next(job, errno);
    else
        watch_set(&job->connecting, EPOLLIN);
}

static void take_accepted(struct job *job, uint64_t listener_id) {
    struct job *listener = jobs_find(listener_id);
    int fd = listener && listener->client == job->client ? job_take_accepted(listener) : -1;
    if (fd >= 0 && carry(job, fd))
        return;
    job_end_socket(job, PHASE_UNSTARTED, fd < 0 ? ECONNRESET : errno);
    socket_reset(fd);
}

void job_open_socket(struct job *job, const struct spawn_request *request) {
    job->was_reaped = true;
    job->port = (uint16_t)request->fields[START_PORT];
    if (request->fields[START_LISTENER])
        take_accepted(job, request->fields[START_LISTENER]);
    else if (!descriptors_are_spare())
        job_end_socket(job, PHASE_UNSTARTED, errno);
    else if (request->fields[START_LISTENS])
        job_listen(job, request->directory);
    else
        connect_to(job, request->directory);
}

void job_follow_socket(struct job *job) {
    if (job->phase == PHASE_RUNNING && job->connecting.fd < 0 && job->sources[0].watch.fd < 0 &&
        (job->input.fd < 0 || job->code))
        job_end_socket(job, PHASE_EXITED, job->code);
}

/* A server must not take input that was cut short for the whole. */
void job_abort_socket(struct job *job) {
    socket_reset_at_close(job->input.fd);
    watch_close(&job->connecting);
    job_stop_listening(job);
    free(job->addresses);
}
