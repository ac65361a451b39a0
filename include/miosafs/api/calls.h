/*
 * The service's calls. Each calls `done` exactly once, never before it returns, and its handle is
 * valid until then. Each waits its turn in the rate budget, retries where a repeat is harmless,
 * and fails at once during a known outage.
 */
#pragma once

#include "miosafs/api/client.h"
#include "miosafs/api/types.h"

struct api_call;
struct spool;

struct api_terms {
    void (*done)(void *context, struct api_result *result);
    void *context;
    int64_t timeout_ms; /* 0: the mount's timeout */
    bool reserved;      /* may spend the quarter kept for terminals, commands, ctl and clean-up */
    bool waits_for_budget; /* time spent waiting for the budget does not count */
    /*
     * Optional check before each send, as a call may have queued for a minute. `fault` comes
     * with the failure of the attempt before, if there was one.
     */
    bool (*may_send)(void *context, struct fault *fault);
    /* Optional. Its connection has probably died, and it cannot be sent again. It goes on. */
    void (*doubted)(void *context);
};

/* Ends the call with ECANCELED, whatever was sent. `done` still follows. Accepts NULL. */
void api_call_cancel(struct api_call *call);

/* The same if no request is under way; one that is gets its answer, but no retry. Accepts NULL. */
void api_call_withdraw(struct api_call *call);

/* Lets a shared call use the reserve, now that interactive work waits for it. Accepts NULL. */
void api_call_promote(struct api_call *call);

/* Holds a stream's output back, or lets it go on. Accepts NULL. */
void api_call_hold(struct api_call *call, bool held);

/* False while it only waits for its turn, or to repeat a request that the service did not run. */
bool api_call_may_have_acted(const struct api_call *call);

/* Why the call has not finished, for a caller whose own, shorter deadline has passed. */
void api_call_explain_delay(const struct api_call *call, struct fault *fault);

struct api_call *api_check_key(struct api *api, const struct api_terms *terms);

/* Result: `page`. Pages count from 1. */
struct api_call *api_list_sandboxes(struct api *api, int page, const struct api_terms *terms);

/* Result: `sandbox`. */
struct api_call *api_get_sandbox(struct api *api, const char *id, const struct api_terms *terms);

struct api_blueprint {
    const char *name;
    const char *fork_of;            /* a sandbox's id, or NULL */
    const char *snapshot_id;        /* of that one, to restore; or NULL */
    const char *size, *template_id; /* or NULL */
    int64_t timeout_sec;            /* negative: the default */
    int persistent;                 /* negative: the default */
    const char *idempotency_key;
};

/* Creates, forks or restores. Result: `sandbox`, perhaps not ready yet. */
struct api_call *api_create_sandbox(struct api *api, const struct api_blueprint *blueprint,
                                    const struct api_terms *terms);

/* One of these is set: the name, or a number that is not negative. */
struct api_setting {
    const char *name;
    int64_t always_on, idle_timeout_sec, timeout_sec;
};
struct api_call *api_update_sandbox(struct api *api, const char *id,
                                    const struct api_setting *setting,
                                    const struct api_terms *terms);

enum api_change {
    API_PAUSE,
    API_STOP,
    API_RESUME,
    API_EXTEND,
    API_DESTROY
};

/* `seconds` is for API_EXTEND. Result: `sandbox`, if the reply names one; it may be partial. */
struct api_call *api_change_sandbox(struct api *api, const char *id, enum api_change change,
                                    int64_t seconds, const struct api_terms *terms);

/* Ungrouped, it goes by `external_user_id`, which no sandbox of ours has. */
#define API_SPENDING_PATH "/usage?period=mtd&group_by=workspace_id"

/* Result: `usage`: of a sandbox; the account's `credit_cents`; its `cost_cents` this month. */
struct api_call *api_get_usage(struct api *api, const char *id, const struct api_terms *terms);
struct api_call *api_get_credit(struct api *api, const struct api_terms *terms);
struct api_call *api_get_spending(struct api *api, const struct api_terms *terms);

/* Result: `rows` of struct api_process, and `is_old`. */
struct api_call *api_list_processes(struct api *api, const char *id, const struct api_terms *terms);

/* Result: `rows` of struct api_listener. It may wake the sandbox. */
struct api_call *api_list_listeners(struct api *api, const char *id, const struct api_terms *terms);

/* Result of the first two: `rows` of struct api_preview. */
struct api_call *api_list_previews(struct api *api, const char *id, const struct api_terms *terms);
struct api_call *api_create_preview(struct api *api, const char *id, int port, bool is_public,
                                    const char *idempotency_key, const struct api_terms *terms);
struct api_call *api_delete_preview(struct api *api, const char *id, const char *preview_id,
                                    const struct api_terms *terms);

/* Result of the first two: `rows` of struct api_snapshot. */
struct api_call *api_list_snapshots(struct api *api, const char *id, const struct api_terms *terms);
struct api_call *api_create_snapshot(struct api *api, const char *id, const char *name,
                                     const char *idempotency_key, const struct api_terms *terms);
struct api_call *api_delete_snapshot(struct api *api, const char *id, const char *snapshot_id,
                                     const struct api_terms *terms);

/*
 * Follows the account's events until the stream ends or is silent for the timeout. `id` is the
 * sandbox that has changed, or NULL if that is not known. It is never repeated.
 */
typedef void api_change_fn(void *context, const char *id);
struct api_call *api_follow_events(struct api *api, api_change_fn *changed,
                                   const struct api_terms *terms);

struct api_exec {
    const char *command; /* valid UTF-8 */
    int64_t timeout_sec; /* the limit in the guest */
};

/* Result: `exit`, `output`, `error_output`. An exec that may have arrived is never repeated. */
struct api_call *api_exec(struct api *api, const char *id, const struct api_exec *exec,
                          const struct api_terms *terms);

/* Line ends are not reliable: some servers drop them. Result: `exit`. */
typedef void api_output_fn(void *context, bool is_stderr, const char *text, size_t size);
struct api_call *api_exec_stream(struct api *api, const char *id, const struct api_exec *exec,
                                 api_output_fn *output, const struct api_terms *terms);

struct api_terminal {
    int cols, rows;
    char *const *argv;        /* valid UTF-8 */
    char *const *assignments; /* NAME=value; the values are kept out of error messages */
};

/* Result: `session`. */
struct api_call *api_create_terminal(struct api *api, const char *id,
                                     const struct api_terminal *terminal,
                                     const struct api_terms *terms);
struct api_call *api_delete_terminal(struct api *api, const char *id, const char *session_id,
                                     const struct api_terms *terms);

/* For `check`: one attempt. Result: `http_status`, and the body of any reply as `output`. */
struct api_call *api_ask_raw(struct api *api, const char *method, const char *path,
                             const char *json, const struct api_terms *terms);

#define API_FILE_MAX 500000000

/*
 * Whole files: from the guest's `path` into an empty spool, and from the regular file `fd` to it.
 * Both stay the caller's, and must last until `done`. The timeout counts only time without
 * progress.
 */
struct api_call *api_download(struct api *api, const char *id, const char *path,
                              struct spool *spool, const struct api_terms *terms);
struct api_call *api_upload(struct api *api, const char *id, const char *path, int fd,
                            int64_t offset, int64_t size, const struct api_terms *terms);
