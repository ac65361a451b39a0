/*
 * What clients send, as pure functions from bytes to values. Any bytes are safe.
 * A value is to be cleared whether or not its parser succeeded.
 */
#pragma once

#include "miosafs/local/error.h"
#include "miosafs/local/jail/message.h"

#define LOCAL_TEMPLATE "miosa-sandbox"

struct local_call;

struct local_endpoint {
    const char *method;
    const char *pattern; /* `~` is a sandbox's id, `#` a snapshot's and `*` a session's */
    bool (*handle)(struct local_call *call);
    unsigned state; /* the one that a change of state asks for */
};

struct local_route {
    const struct local_endpoint *endpoint;
    char sandbox_id[37]; /* empty if the route has none */
    char session_id[65]; /* or a snapshot's */
};

/* The first match wins. The last of `endpoints` is all zeroes. */
bool request_parse_route(const struct local_endpoint *endpoints, const char *method,
                         const char *path, struct local_route *route, struct local_error *error);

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
