/*
 * What clients send, as pure functions from bytes to values. Any bytes are safe.
 * A value is to be cleared whether or not its parser succeeded.
 */
#pragma once

#include "miosafs/local/message.h"
#include "miosafs/local/refusal.h"

#define LOCAL_TEMPLATE "miosa-sandbox"

enum route_name {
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
    ROUTE_EXEC,
    ROUTE_EXEC_STREAM,
    ROUTE_TERMINAL_CREATE,
    ROUTE_TERMINAL_STREAM,
    ROUTE_TERMINAL_DELETE,
    ROUTE_DOWNLOAD,
    ROUTE_UPLOAD,
};

struct route {
    enum route_name name;
    char sandbox_id[37]; /* empty if the route has none */
    char session_id[65];
};
bool request_parse_route(const char *method, const char *path, struct route *route,
                         struct refusal *refusal);

/* The body of a create, fork or extend. What it left out is NULL, 0, or persistent. */
struct sandbox_spec {
    char *name;
    const char *size; /* a literal */
    int64_t timeout_seconds;
    bool persistent;
};
bool request_parse_sandbox(const char *body, size_t length, struct sandbox_spec *spec,
                           struct refusal *refusal);
void sandbox_spec_clear(struct sandbox_spec *spec);

/* The order's `environment` holds only the variables that the body named. */
bool request_parse_exec(const char *body, size_t length, struct order *order,
                        struct refusal *refusal);
bool request_parse_terminal(const char *body, size_t length, struct order *order,
                            struct refusal *refusal);

/* A terminal's text frame. False for anything but a valid resize. */
bool request_parse_resize(const char *frame, size_t length, struct winsize *size);

/* A path for a download or upload: absolute, under /workspace or /tmp, with no `..` or NUL. */
bool request_check_path(const char *path, size_t length, struct refusal *refusal);
