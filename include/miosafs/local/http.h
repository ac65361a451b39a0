/*
 * The HTTP server. Each connection has a thread, so a handler simply blocks, and a slow peer holds
 * back only its own command, file or terminal.
 */
#pragma once

#include "miosafs/local/sandbox.h"

#include <microhttpd.h>

struct upload;

/* One request. Its key has been checked and its sandbox found before any handler sees it. */
struct call {
    struct MHD_Connection *connection;
    struct route route;
    struct sandbox *sandbox; /* NULL if the route names none */
    GString *body;
    struct upload *upload;
    struct refusal refusal;
    unsigned status; /* of a successful reply; 200 unless the handler changes it */
};

/* Listens on a free loopback port. `on_reply` runs after each handler, on the call's thread. */
bool http_start(const char *key, void (*on_reply)(void), struct refusal *refusal);
unsigned http_port(void);

/* NULL if absent. */
const char *call_header(const struct call *call, const char *name);
const char *call_argument(const struct call *call, const char *name);

/* Whether it has `Authorization: Bearer SECRET`; takes the same time for any wrong secret. */
bool call_bears(const struct call *call, const char *secret);

/* Takes the value over. */
struct MHD_Response *response_of_json(json_t *value);
