/* Joins a WebSocket to a terminal. Each side holds the other back, so memory stays bounded. */
#pragma once

#include "miosafs/local/sandbox.h"

#include <stdatomic.h>

struct relay_ends {
    int socket;        /* past its handshake */
    const char *early; /* bytes that were read along with the handshake */
    size_t early_length;
    struct sandbox *sandbox;
    struct job *job;            /* an ORDER_TERMINAL; the relay closes its PTY */
    const atomic_bool *deleted; /* set it, then shut the job's channel down, to end the relay */
};

/* Blocks until the connection is over. */
void relay_run(struct relay_ends ends);
