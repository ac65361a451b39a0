/* Starts work in a sandbox and joins it to the standard streams, for `run`, `attach` and ssh. */
#pragma once

#include "miosafs/cli/client/client.h"
#include "miosafs/core/vt/size.h"

#include <stdint.h>

/* All of it is borrowed, and each pointer may be NULL. */
struct client_start {
    const char *script;    /* for sh. Only a terminal may have none, and then runs its shell */
    const char *directory; /* in the guest */
    char *const *variables;
    bool no_input, no_wake;
};

/*
 * Writes the verbs for the directory and the variables to `ctl`, and closes that. A terminal gets
 * its script too.
 */
bool client_prepare(int ctl, const struct client_start *start, bool is_terminal,
                    struct fault *fault);

/* For work that does not wake its sandbox by itself. The first goes by what the mount knows. */
bool client_is_running(const char *sandbox);
bool client_wake(const char *sandbox, struct fault *fault);

#define CLIENT_GRACE_US (3 * G_TIME_SPAN_SECOND)

struct run_request {
    struct client_start start;
    const char *sandbox;                    /* its path */
    int64_t timeout_sec, input_timeout_sec; /* 0 for the default */

    /*
     * 0, or for ssh a descriptor that closes when the client has gone. The command then has
     * CLIENT_GRACE_US from its start or from that. It also ends only once its outputs have closed.
     */
    int client;
};

/* What a terminal's owner tells it, where there is no real terminal to follow. */
struct attach_message {
    struct terminal_size size;
    int signal; /* to send, in place of a resize; or 0 */
};

struct attach_request {
    struct client_start start; /* for a fresh one */
    const char *file;          /* as from client_find_terminal */
    bool is_fresh;
    char escape;               /* the control character that leaves, or 0 */
    int messages;              /* a socket with a `struct attach_message` in each packet, or -1 */
    struct terminal_size size; /* the first, with `messages` */
};

/*
 * Each returns the exit status, and has said why if it failed. Threads may still be blocked on the
 * mount then, so the process must exit. A signal or a failure may also end it from within.
 */
int run_command(const struct run_request *request);
int run_detached(const struct run_request *request, const char *name); /* as kept work */
int attach_terminal(const struct attach_request *request);
