/*
 * What the server and a guest's init say to each other.
 *
 * The server sends an order over the guest's control socket, together with a new socket, the job's
 * channel. Init answers there with one report, and with a second when a process ends or a file is
 * put in place. Closing the channel gives the job up.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

enum order_kind {
    ORDER_EXEC,     /* reports stdout and stderr; once given up, runs on with output discarded */
    ORDER_TERMINAL, /* reports the PTY's master; once given up, is killed if it lingers */
    ORDER_READ,     /* reports the file at `path` */
    ORDER_WRITE,    /* reports a temporary file, which replaces `path` when the server reports */
    ORDER_FREEZE,
    ORDER_THAW,
    ORDER_KIND_COUNT,
};

struct order {
    enum order_kind kind;
    char *path; /* a file, or a process's working directory */
    char **arguments;
    char **environment;
    struct winsize size;
    uint32_t timeout_seconds; /* 0: none */
};
void order_clear(struct order *order);

/* Sets the arguments that run `script` under /bin/sh. */
void order_run_script(struct order *order, const char *script);

/* Pure. NULL fields come back empty. Any bytes are safe to decode; clear the order afterwards. */
GBytes *order_encode(const struct order *order);
bool order_decode(GBytes *bytes, struct order *order);

enum {
    EXIT_TIMED_OUT = -1,
    REPORT_FDS = 2
};

struct report {
    int32_t error;       /* an errno, or 0 */
    int32_t exit_code;   /* 128 + signal for a killed process, or EXIT_TIMED_OUT */
    int fds[REPORT_FDS]; /* -1 where absent */
};
#define REPORT_OF(code) ((struct report){.error = (code), .fds = {-1, -1}})

/* Sends copies of the descriptors. False, with errno, on failure. */
bool report_send(int socket, struct report report);

/* The caller owns the descriptors. False at the end of the stream, on a timeout or on garbage. */
bool report_receive(int socket, struct report *report);
void report_close_fds(struct report *report);

/* Returns the job's channel, on which a receive times out after GUEST_ANSWER_SECONDS, or -1. */
int order_send(int control, const struct order *order);

/* Returns the job's channel, or -1. Clear the order afterwards. */
int order_receive(int control, struct order *order);

/* A connected pair whose first end gives up any call after GUEST_ANSWER_SECONDS. */
bool message_socket_pair(int ends[2]);

/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void fd_clear(int *fd);
