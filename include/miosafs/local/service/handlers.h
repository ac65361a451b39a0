/*
 * One function for each route. It runs on the connection's thread, and may block. It replies and
 * returns true, or returns false with `call->error` filled.
 */
#pragma once

#include "miosafs/local/http/connection.h"
#include "miosafs/local/service/sandbox.h"

/* A request whose key has been checked. */
struct local_call {
    struct http_connection *http;
    struct local_route route;
    struct local_sandbox *sandbox; /* NULL if the route names none */
    GString *body;                 /* whole, but for an upload, which reads its own */
    struct local_error *error;
};

/* Starts the HTTP server, which gives each request to its handler. Returns its new key, or NULL. */
const char *router_start(struct local_error *error);

bool handle_whoami(struct local_call *call);
bool handle_list(struct local_call *call);
bool handle_create(struct local_call *call); /* and fork and restore */
bool handle_show(struct local_call *call);
bool handle_state_change(struct local_call *call); /* pause, stop, resume, destroy */
bool handle_update(struct local_call *call);       /* and extend */
bool handle_processes(struct local_call *call);
bool handle_listeners(struct local_call *call);

bool handle_snapshot_list(struct local_call *call);
bool handle_snapshot_create(struct local_call *call);
bool handle_snapshot_delete(struct local_call *call);

bool handle_exec(struct local_call *call);
bool handle_exec_stream(struct local_call *call);

bool handle_terminal_create(struct local_call *call);
bool handle_terminal_stream(struct local_call *call); /* wants a token, not the key */
bool handle_terminal_delete(struct local_call *call);

/* Hangs up the terminals that nobody connected to in time. Returns whether any still waits. */
bool terminals_expire(void);

bool handle_download(struct local_call *call);
bool handle_upload(struct local_call *call);
