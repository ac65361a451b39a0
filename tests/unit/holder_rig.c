#include "holder_rig.h"

#include "miosafs/guest/home.h"
#include "miosafs/guest/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Beyond Linux's range, so that no signal reaches anything. */
#define NO_PROCESS 0x7ffffff0

int rig_input = -1, rig_outputs[2] = {-1, -1};
bool rig_was_killed_with_input_open;

void rig_close_ends(void) {
    int *ends[] = {&rig_input, &rig_outputs[0], &rig_outputs[1]};
    for (size_t i = 0; i < 3; i++) {
        if (*ends[i] >= 0)
            close(*ends[i]);
        *ends[i] = -1;
    }
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
bool __wrap_spawn_run(const struct spawn_request *request, const struct spawn_inherited *inherited,
                      struct spawned *spawned) {
    (void)request, (void)inherited;
    int pipes[3][2];
    for (size_t i = 0; i < 3; i++) {
        if (pipe2(pipes[i], O_NONBLOCK) != 0)
            abort();
    }
    rig_close_ends();
    rig_input = pipes[0][0];
    rig_outputs[0] = pipes[1][1];
    rig_outputs[1] = pipes[2][1];
    *spawned = (struct spawned){NO_PROCESS, pipes[0][1], {pipes[1][0], pipes[2][0]}, NULL};
    return true;
}

void __wrap_spawn_drain(int fd) {
    (void)fd;
}

/* No input reaches a socket of this machine, makes one, or asks for a name. */
int __wrap_socket_connect(const union socket_address *address) {
    errno = address->any.sa_family == AF_INET6 ? ECONNREFUSED : ENETUNREACH;
    return -1;
}

int __wrap_socket_listen(union socket_address *address) {
    (void)address;
    return eventfd(0, EFD_NONBLOCK);
}

bool __wrap_socket_listen_on_loopback(uint16_t *port, int fds[2]) {
    errno = EADDRINUSE;
    return *port % 2 == 0 && (fds[0] = eventfd(0, EFD_NONBLOCK)) >= 0;
}

int __wrap_socket_accept(int listener) {
    (void)listener;
    return eventfd(0, EFD_NONBLOCK);
}

int __wrap_spawn_resolve(const char *host) {
    (void)host;
    return eventfd(0, EFD_NONBLOCK);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

struct job *rig_job(struct job_client *client) {
    return OWNER_OF(client->ready.previous, struct job, turn);
}

void rig_serve(struct fd_watch *watch) {
    if (watch->fd >= 0 && watch->events)
        watch->ready(watch);
}

void rig_ring(struct alarm *alarm) {
    if (!alarm_is_set(alarm))
        return;
    alarm_clear(alarm);
    alarm->ring(alarm);
}

void home_new_epoch(void) {
}

/* No directory takes a file. */
char *home_create(enum home_purpose purpose, const char *name, int *fd,
                  bool (*fill)(int fd, void *context), void *context) {
    (void)purpose, (void)name, (void)fill, (void)context;
    *fd = -1;
    errno = EROFS;
    return NULL;
}

const char *home_path(enum home_purpose purpose, size_t rank, bool makes, const char *name) {
    (void)purpose, (void)rank, (void)makes, (void)name;
    abort();
}

char *home_sibling(const char *path, const char *name) {
    (void)path, (void)name;
    abort();
}

void home_remove(const char *name, const char *spared) {
    (void)name, (void)spared;
}

void home_list(const char *prefix, void (*each)(const char *path, const char *rest)) {
    (void)prefix, (void)each;
}

unsigned long long processes_birth(pid_t pid) {
    return (unsigned long long)pid;
}

bool processes_is_alive(pid_t pid, unsigned long long born) {
    (void)pid, (void)born;
    return false;
}

bool processes_has_ended(pid_t pid, unsigned long long born) {
    return !processes_is_alive(pid, born);
}

int processes_open_pipe(pid_t session, ino_t inode) {
    (void)session, (void)inode;
    return -1;
}

void processes_for_each_leader(void (*each)(pid_t leader)) {
    (void)each;
}

void processes_kill_session(pid_t session) {
    (void)session;
    rig_was_killed_with_input_open = poll(&(struct pollfd){.fd = rig_input}, 1, 0) == 0;
}

void processes_name_group(pid_t group, char *name, size_t capacity) {
    snprintf(name, capacity, "%d", group);
}

void survivors_add(pid_t session) {
    (void)session;
}

void survivors_add_descendants(void) {
}
