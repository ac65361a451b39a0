/* Pure functions from the service's bytes to values. The rest of the program sees no JSON. */
#pragma once

#include "miosafs/api/types.h"

/* Each fills its own fields of a zeroed `result`, or returns false if the reply makes no sense. */
typedef bool decode_fn(const char *body, size_t size, struct api_result *result);
decode_fn decode_object, decode_page, decode_sandbox, decode_session, decode_exec;

/* Whether a terminal's text frame is the exit frame, and what it says. */
bool decode_exit_frame(const char *text, size_t size, struct api_exit *exit);

struct refusal {
    struct fault fault;
    bool rate_limited;
    bool nothing_ran; /* the same request may simply be sent again */
    bool retryable;   /* in the service's own opinion */
    int64_t retry_after_ms;
};

/* Reads any error reply. None of `secrets` (a NULL-ended list) appears in the fault. */
struct refusal decode_refusal(long status, const char *body, size_t size, char *const *secrets);

struct stream_event {
    enum {
        EVENT_OTHER,
        EVENT_STDOUT,
        EVENT_STDERR,
        EVENT_EXIT,
        EVENT_BROKEN
    } kind;
    GBytes *text; /* owned; for output */
    struct api_exit exit;
};

/* One event of an exec's stream. Output that cannot be read is EVENT_BROKEN, never skipped. */
struct stream_event decode_stream_event(const char *name, const char *data, size_t size);

/* Whether an id is safe in a path and a URL. */
bool is_plain_id(const char *id);

/* Any text is escaped, but an id of dots would turn a terminal's DELETE into its sandbox's. */
bool is_session_id(const char *id);
