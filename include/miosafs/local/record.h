/* What is known of a sandbox, and its two JSON forms: the stored one and the API's. */
#pragma once

#include "miosafs/local/request.h"

#include <jansson.h>

enum sandbox_state {
    SANDBOX_RUNNING,
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_CREATING,
    SANDBOX_DESTROYED,
};
const char *sandbox_state_name(enum sandbox_state state);

struct record {
    char *id;
    char *name; /* may be NULL */
    char *size;
    enum sandbox_state state;
    bool persistent;
    int64_t timeout_seconds; /* 0: none */
    int64_t created_us;      /* Unix time */
};
void record_clear(struct record *record);

json_t *record_to_stored(const struct record *record);

/* Pure. False, with nothing to clear, if it is damaged. */
bool record_from_stored(const char *id, json_t *stored, struct record *record);

/* `idle_ms` is the time since its last activity. */
json_t *record_describe(const struct record *record, int64_t idle_ms);
