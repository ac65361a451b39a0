/* What is known of a sandbox, and its two JSON forms: the stored one and the API's. */
#pragma once

#include "miosafs/local/service/request.h"

#include <jansson.h>

enum local_sandbox_state {
    SANDBOX_RUNNING,
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_CREATING,
    SANDBOX_DESTROYED,
};
const char *sandbox_state_name(enum local_sandbox_state state);

struct local_record {
    char *id;
    char *name; /* may be NULL */
    char *size;
    enum local_sandbox_state state;
    bool persistent, always_on;
    int64_t timeout_seconds, idle_seconds; /* 0: none */
    int64_t created_us;                    /* Unix time */
};
void record_clear(struct local_record *record);

/* How long it runs with no activity; 0 for ever. */
int64_t record_limit_seconds(const struct local_record *record);

json_t *record_to_stored(const struct local_record *record);

/* Pure. False, with nothing to clear, if it is damaged. */
bool record_from_stored(const char *id, json_t *stored, struct local_record *record);

/* `idle_ms` is the time since its last activity. */
json_t *record_describe(const struct local_record *record, int64_t idle_ms);
