/* Joins a WebSocket to a terminal. Each side holds the other back, so memory stays bounded. */
#pragma once

#include "miosafs/local/http/connection.h"
#include "miosafs/local/service/sandbox.h"

#include <stdatomic.h>

#define RELAY_PROTOCOL "miosa-terminal-v1"

struct local_relay_ends {
    struct local_sandbox *sandbox;
    struct jail_operation *operation; /* a JAIL_TERMINAL; the relay closes its PTY */
    const atomic_bool
        *deleted; /* set it, then shut the operation's socket down, to end the relay */
};

/* Accepts the WebSocket that the request offers, and returns when it is closed or lost. */
void relay_run(struct http_connection *connection, struct local_relay_ends ends);
