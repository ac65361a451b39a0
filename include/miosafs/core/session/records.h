/*
 * The record of remote terminals and commands that are alive, for the mount that follows a crash.
 *
 * STATE_DIR/live/MOUNT/ holds one key file for each. A running mount keeps its directory locked.
 */
#pragma once

#include "miosafs/core/guest/remote.h"

struct record {
    enum remote_kind kind;
    const char *sandbox_id;
    const char *id;
};

extern const char *const record_kind_names[REMOTE_JOBS + 1];

/* Touches no disk until it is used. */
struct records *records_create(const char *state_dir);

/* Records that are still there stay for the next mount. */
void records_destroy(struct records *records);

/* Returns the record's path, to unlink and free; NULL on failure. Any thread may call it. */
char *records_add(struct records *records, const struct record *entry, struct fault *fault);

/* The same off the loop, with a failure reported at `path` in the sandbox. */
struct record_file *record_file_create(struct records *records, const struct remote *remote,
                                       const char *path);
void record_file_release(struct record_file *file, bool is_gone);

/*
 * Offers each record that a dead mount left. If `claim` returns true, it has recorded the entry
 * anew and the old record goes. Others may be another account's, and stay for 30 days.
 */
void records_recover(struct records *records,
                     bool (*claim)(void *context, const struct record *entry), void *context);

/* Whether a file has gone unchanged for those 30 days. */
bool records_is_expired(const char *path);
