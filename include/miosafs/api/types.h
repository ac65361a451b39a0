/* What the service says, as typed values. A string that it left out is NULL, a number negative. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

#define API_ID_MAX 64

struct api_sandbox {
    char *id; /* letters, digits, `-` and `_` only, so it is safe in a path or a URL */
    char *name;
    char *state;
    char *size;
    char *template_id;
    char *runtime;
    char *created_at;
    char *json; /* the whole object */
    int64_t cpu_count, memory_mb, disk_size_mb;
    int64_t timeout_sec, idle_timeout_sec, timeout_remaining_ms;
    int ready, persistent, always_on; /* 1, 0, or negative */
};
void api_sandbox_destroy(struct api_sandbox *sandbox);

struct api_page {
    GPtrArray *sandboxes; /* of struct api_sandbox */
    bool has_next;
    int64_t total;
};

struct api_session {
    char *id;
    char *url;
    char *token;
};

struct api_exit {
    bool known; /* whether `code` was given */
    bool timed_out;
    int code;
};

/* The fields of the call's own kind are set. They last for the callback, which may steal them. */
struct api_result {
    const struct fault *fault; /* NULL on success */
    bool may_have_acted;       /* after a fault: the service may have done the work anyway */
    long http_status;          /* 0 without a reply */
    const char *request_id;    /* empty without one */
    struct api_page page;
    struct api_sandbox *sandbox;
    struct api_session session; /* `id` may be set despite a fault: it still needs deleting */
    struct api_exit exit;
    GBytes *output, *error_output;
};

/* Frees what was not stolen. */
void api_result_finish(struct api_result *result);
