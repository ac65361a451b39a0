/*
 * What is known of one sandbox's raised timeouts. timeouts_plan.c has the rules, and
 * timeouts_record.c the file.
 *
 * A timeout that is not raised is all zeroes, and no run needs it. With none raised there is no
 * run, and no file.
 */
#pragma once

#include "miosafs/core/lifecycle/timeouts.h"

#define TIMEOUTS_RUNS_MAX 4096

/* In seconds. The last two differ while a request may or may not have arrived. */
struct raised_timeout {
    int64_t original, set, set_before;
};

/*
 * A timeout counts from the last activity, which may be as old as the run's entry. So what the run
 * needs does not shrink as time passes.
 */
struct timeouts_run {
    uint64_t id;
    int64_t ends_at; /* Unix seconds */
    int64_t needs_sec[TIMEOUT_KINDS];
};

struct timeouts_record {
    struct raised_timeout timeouts[TIMEOUT_KINDS];
    GArray *runs; /* of struct timeouts_run */
};

/* A call of timeouts_raise, timeouts_shorten or timeouts_note_choice. */
struct timeouts_event {
    enum {
        TIMEOUTS_RAISE,
        TIMEOUTS_SHORTEN,
        TIMEOUTS_CHOICE
    } type;
    uint64_t run_id;
    int64_t seconds, at;
    enum timeout_kind kind;
};

static inline int64_t timeout_of(const struct api_sandbox *facts, enum timeout_kind kind) {
    return kind == TIMEOUT_MAIN ? facts->timeout_sec : facts->idle_timeout_sec;
}

bool timeouts_are_raised(const struct timeouts_record *record);

/* Afterwards, a timeout whose `set` differs from its `set_before` must be sent. */
void timeouts_plan(struct timeouts_record *record, const struct api_sandbox *facts,
                   const GArray *events, int64_t now);

/* The part of that which needs no answer from the service. It may be repeated. */
void timeouts_shorten_runs(struct timeouts_record *record, const GArray *events);

/* After that request, whatever its outcome. */
void timeouts_confirm(struct timeouts_record *record, enum timeout_kind kind, int64_t shown_sec);

/* These block. The first gives a descriptor to close, or -1 (EAGAIN: another mount has it). */
int timeouts_record_lock(const char *state_dir, const char *sandbox_id, struct fault *fault);

/* Into an empty record, which a missing file leaves so; and a damaged one too, with EBADMSG. */
bool timeouts_record_read(const char *state_dir, const char *sandbox_id,
                          struct timeouts_record *record, struct fault *fault);
bool timeouts_record_write(const char *state_dir, const char *sandbox_id,
                           const struct timeouts_record *record, struct fault *fault);
void timeouts_record_empty(struct timeouts_record *record);
