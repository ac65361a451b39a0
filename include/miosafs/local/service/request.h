/*
 * What clients send, as pure functions from bytes to values. Any bytes are safe.
 * A value is to be cleared whether or not its parser succeeded.
 */
#pragma once

#include "miosafs/local/error.h"
#include "miosafs/local/jail/message.h"

#define LOCAL_TEMPLATE "miosa-sandbox"

enum local_route_name {
    ROUTE_WHOAMI,
    ROUTE_LIST,
    ROUTE_CREATE,
    ROUTE_SHOW,
    ROUTE_DESTROY,
    ROUTE_PAUSE,
    ROUTE_STOP,
    ROUTE_RESUME,
    ROUTE_FORK,
    ROUTE_EXTEND,
    ROUTE_PROCESSES,
    ROUTE_LISTENERS,
    ROUTE_UPDATE,
    ROUTE_SNAPSHOT_LIST,
    ROUTE_SNAPSHOT_CREATE,
    ROUTE_SNAPSHOT_DELETE,
    ROUTE_RESTORE,
    ROUTE_EXEC,
    ROUTE_EXEC_STREAM,
    ROUTE_TERMINAL_CREATE,
    ROUTE_TERMINAL_STREAM,
    ROUTE_TERMINAL_DELETE,
    ROUTE_DOWNLOAD,
    ROUTE_UPLOAD,
};

struct local_route {
    enum local_route_name name;
    char sandbox_id[37]; /* empty if the route has none */
    char session_id[65]; /* or a snapshot's */
};
bool request_parse_route(const char *method, const char *path, struct local_route *route,
                         struct local_error *error);

/* The body of a call about a sandbox. What it left out is NULL, 0, persistent or negative. */
struct local_sandbox_spec {
    char *name, *comment;
    int64_t always_on, idle_seconds;
    const char *snapshot_id;                      /* borrowed, from the route */
    const char *size;                             /* a literal */
    const char *idempotency_key, *request_digest; /* borrowed; both are equal in a repeat */
    int64_t timeout_seconds;
    bool persistent;
};
bool request_parse_sandbox(const char *body, size_t length, struct local_sandbox_spec *spec,
                           struct local_error *error);
void sandbox_spec_clear(struct local_sandbox_spec *spec);

/* The request's `environment` holds only the variables that the body named. */
bool request_parse_exec(const char *body, size_t length, struct jail_request *request,
                        struct local_error *error);
bool request_parse_terminal(const char *body, size_t length, struct jail_request *request,
                            struct local_error *error);

/* A terminal's text frame. False for anything but a valid resize. */
bool request_parse_resize(const char *frame, size_t length, struct winsize *size);

/* A path for a download or upload: absolute, under /workspace or /tmp, with no `..` or NUL. */
bool request_check_path(const char *path, size_t length, struct local_error *error);
