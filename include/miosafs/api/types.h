/* What the service says, as typed values. A string that it left out is NULL, a number negative. */
#pragma once

#include "miosafs/base/fault.h"

#include <math.h>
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

/* Of a sandbox, or of the account. A figure that the service left out is NAN. */
struct api_usage {
    double runtime_sec, cost_cents, rate_cents_per_hour, network_in_bytes, network_out_bytes;
    double credit_cents, running_rate_cents_per_hour;
};
#define API_USAGE_UNKNOWN ((struct api_usage){NAN, NAN, NAN, NAN, NAN, NAN, NAN})

#define API_ROWS_MAX 1000

struct api_process {
    int64_t pid, mem_bytes;
    double cpu_pct;
    char command[256];
};

/* In these rows, a text that was left out is empty. */
struct api_listener {
    int port;
    char process[64];
};

struct api_preview {
    char id[API_ID_MAX + 1], url[1024], visibility[16];
    int port;
};

struct api_snapshot {
    char id[API_ID_MAX + 1], name[256], state[32], created_at[40], expires_at[40];
};

/* The fields of the call's own kind are set. They last for the callback, which may steal them. */
struct api_result {
    const struct fault *fault; /* NULL on success */
    bool may_have_acted;       /* after a fault: the service may have done the work anyway */
    bool was_cut_short;        /* the fault is that the service ended an exec that had begun */
    long http_status;          /* 0 without a reply */
    const char *request_id;    /* empty without one */
    struct api_page page;
    struct api_sandbox *sandbox;
    struct api_session session; /* `id` may be set despite a fault: it still needs deleting */
    struct api_exit exit;
    GBytes *output, *error_output;
    struct api_usage usage;
    GArray *rows;      /* at most API_ROWS_MAX */
    bool is_old;       /* the service has them from an earlier time */
    bool blames_guest; /* the fault is the service's word that the guest did not answer */
};

/* Frees what was not stolen. */
void api_result_finish(struct api_result *result);

/* Whether the service lacks this call, or does not offer it to this key. */
bool api_result_is_unsupported(const struct api_result *result);
