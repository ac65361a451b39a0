/*
 * The sandboxes and their lives. Any thread may call these; they block while another changes the
 * same sandbox. A returned sandbox is a reference, which stays valid after a destroy.
 */
#pragma once

#include "miosafs/local/guest.h"
#include "miosafs/local/record.h"

struct sandbox;
void sandbox_unref(struct sandbox *sandbox); /* accepts NULL */

/* Loads the open store, and makes `demo` in a new one. */
bool sandboxes_load(struct refusal *refusal);

/* Ends every guest, for good: all later calls block. Stored states stay as they are. */
void sandboxes_shut_down(void);

/* Stops or destroys those whose time is up. Returns whether any may still expire. */
bool sandboxes_expire(void);

/* The objects of one page, newest first. */
json_t *sandboxes_describe(size_t first, size_t count, size_t *total);

struct sandbox *sandbox_find(const char *id, struct refusal *refusal);
json_t *sandbox_describe(struct sandbox *sandbox);

/* What makes a repeated create the same create. `key` may be NULL. */
struct idempotency {
    const char *key;
    const char *digest;
};

/* With a `source`, which must be running, it is a fork. */
struct sandbox *sandbox_create(const struct sandbox_spec *spec, struct sandbox *source,
                               struct idempotency idempotency, struct refusal *refusal);

/* Pauses, stops, resumes or destroys it. */
bool sandbox_change_state(struct sandbox *sandbox, enum sandbox_state state,
                          struct refusal *refusal);
bool sandbox_extend(struct sandbox *sandbox, int64_t timeout_seconds, struct refusal *refusal);

/* Starts the guest if need be. All but a terminal wake a sleeping persistent sandbox. */
bool sandbox_order(struct sandbox *sandbox, const struct order *order, struct job *job,
                   struct refusal *refusal);

/* Restarts its timeout. Never waits for a change of state. */
void sandbox_touch(struct sandbox *sandbox);
