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

struct run_request {
    struct client_start start;
    const char *sandbox;                    /* its path */
    bool drains;                            /* it ends only once its outputs have closed */
    int64_t timeout_sec, input_timeout_sec; /* 0 for the default */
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
