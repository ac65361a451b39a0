/* Pure functions from the service's bytes to values. The rest of the program sees no JSON. */
#pragma once

#include "miosafs/api/types.h"

/* Each fills its own fields of a zeroed `result`, or returns false if the reply makes no sense. */
typedef bool decode_fn(const char *body, size_t size, struct api_result *result);
decode_fn decode_object, decode_page, decode_sandbox, decode_session, decode_exec;
decode_fn decode_usage, decode_credit, decode_spending, decode_processes, decode_listeners;

/* A list, or one of them. Those that are over are left out; one with no usable id is nonsense. */
decode_fn decode_previews, decode_snapshots;

/* Takes any body but a web page. Sets `sandbox` if the body names one, perhaps without a state. */
decode_fn decode_acceptance;

/* Whether a terminal's text frame is the exit frame, and what it says. */
bool decode_exit_frame(const char *text, size_t size, struct api_exit *exit);

enum refusal_kind {
    REFUSAL_PLAIN,
    REFUSAL_RATE_LIMITED,
    REFUSAL_NOT_NOW,   /* nothing ran, and the same request may simply be sent again */
    REFUSAL_CUT_SHORT, /* an exec ran, and the service ended it */
    REFUSAL_TIMED_OUT, /* the same, at its timeout */
};

struct refusal {
    struct fault fault;
    enum refusal_kind kind;
    bool retryable; /* in the service's own opinion */
    int64_t retry_after_ms;
    bool blames_guest;
};

/*
 * Reads any error reply or, with status 200, a stream's error event. None of `secrets` (a
 * NULL-ended list) appears in the fault. A 404 is ENOENT only if it is the service's own.
 */
struct refusal decode_refusal(long status, bool has_request_id, const char *body, size_t size,
                              char *const *secrets);

struct stream_event {
    enum {
        EVENT_OTHER,
        EVENT_STDOUT,
        EVENT_STDERR,
        EVENT_EXIT,
        EVENT_ERROR, /* its data is for decode_refusal */
        EVENT_BROKEN
    } kind;
    GBytes *text; /* owned; for output */
    struct api_exit exit;
};

/* One event of an exec's stream. Output that cannot be read is EVENT_BROKEN, never skipped. */
struct stream_event decode_stream_event(const char *name, const char *data, size_t size);

/* The sandbox that one of the account's events is about, which the caller frees; or NULL. */
char *decode_account_event(const char *data, size_t size);

/* Whether an id is safe in a path and a URL. */
bool is_plain_id(const char *id);

/* Any text is escaped, but an id of dots would turn a terminal's DELETE into its sandbox's. */
bool is_session_id(const char *id);
