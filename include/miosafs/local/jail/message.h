/*
 * What the server and a guest's init say to each other.
 *
 * The server sends a request over the jail's control socket, together with a new socket for that
 * operation. Init answers there with one report, and with a second when a process ends or a file is
 * put in place. Closing that socket gives the operation up.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

enum jail_request_kind {
    JAIL_EXEC,     /* reports stdout and stderr; once given up, runs on with output discarded */
    JAIL_TERMINAL, /* reports the PTY's master; once given up, is killed if it lingers */
    JAIL_READ,     /* reports the file at `path` */
    JAIL_WRITE,    /* reports a temporary file, which replaces `path` when the server reports */
    JAIL_FREEZE,
    JAIL_THAW,
    JAIL_KIND_COUNT,
};

struct jail_request {
    enum jail_request_kind kind;
    char *path; /* a file, or a process's working directory */
    char **arguments;
    char **environment;
    struct winsize size;
    uint32_t timeout_seconds; /* 0: none */
};
void jail_request_clear(struct jail_request *request);

/* Sets the arguments that run `script` under /bin/sh. */
void jail_request_run_script(struct jail_request *request, const char *script);

/* Pure. NULL fields come back empty. Any bytes are safe to decode; clear the request afterwards. */
GBytes *jail_request_encode(const struct jail_request *request);
bool jail_request_decode(GBytes *bytes, struct jail_request *request);

enum {
    EXIT_TIMED_OUT = -1,
    REPORT_FDS = 2
};

struct jail_report {
    int32_t error;       /* an errno, or 0 */
    int32_t exit_code;   /* 128 + signal for a killed process, or EXIT_TIMED_OUT */
    int fds[REPORT_FDS]; /* -1 where absent */
};
#define REPORT_OF(code) ((struct jail_report){.error = (code), .fds = {-1, -1}})

/* A request that init has taken up. It stays valid after its jail stops, and reads as ended. */
struct jail_operation {
    int socket;
    int fds[REPORT_FDS];
};
void jail_finish(struct jail_operation *operation);

/* Sends copies of the descriptors. False, with errno, on failure. */
bool report_send(int socket, struct jail_report report);

/* The caller owns the descriptors. False at the end of the stream, on a timeout or on garbage. */
bool report_receive(int socket, struct jail_report *report);
void report_close_fds(struct jail_report *report);

/* Returns the operation's socket, on which a receive waits GUEST_ANSWER_SECONDS, or -1. */
int jail_request_send(int control, const struct jail_request *request);

/* Returns the operation's socket, or -1. Clear the request afterwards. */
int jail_request_receive(int control, struct jail_request *request);

/* A connected pair whose first end gives up any call after GUEST_ANSWER_SECONDS. */
bool message_socket_pair(int ends[2]);

/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void fd_clear(int *fd);
