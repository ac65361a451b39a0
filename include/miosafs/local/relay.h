/*
 * Joins a WebSocket to a terminal, on the loop. Each side holds the other back, so memory stays
 * bounded.
 */
#pragma once

#include "miosafs/local/sandbox.h"

#include <stdatomic.h>

#define RELAY_PROTOCOL "miosa-terminal-v1"

struct lws;
struct relay;

struct relay_ends {
    struct sandbox *sandbox;
    struct job *job;            /* an ORDER_TERMINAL; the relay closes its PTY */
    const atomic_bool *deleted; /* set it, then shut the job's channel down, to end the relay */
};

/* For a request that is no WebSocket of RELAY_PROTOCOL. Returns false. */
bool relay_refuse_handshake(struct refusal *refusal);

/* It lasts from the handshake until libwebsockets closes the connection. */
struct relay *relay_create(struct lws *wsi, struct relay_ends ends);
void relay_destroy(struct relay *relay); /* accepts NULL */

void relay_receive(struct relay *relay, const char *bytes, size_t length);

/* These two return false if the connection is to be closed at once. */
bool relay_write(struct relay *relay);
bool relay_hear_close(struct relay *relay);
