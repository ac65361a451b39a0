/*
 * The sandboxes and their lives. Any thread may call these; they block while another changes the
 * same sandbox. A returned sandbox is a reference, which stays valid after a destroy.
 */
#pragma once

#include "miosafs/local/jail/jail.h"
#include "miosafs/local/service/record.h"

struct local_sandbox;
void sandbox_unref(struct local_sandbox *sandbox); /* accepts NULL */

/* Loads the open store, and makes `demo` in a new one. */
bool sandboxes_load(struct local_error *error);

/* Ends every guest, for good: all later calls block. Stored states stay as they are. */
void sandboxes_shut_down(void);

/*
 * Ends, without waiting, the guests that are not `spared` or run nothing. States stay as they are.
 * Returns whether any guest lives on. `sandboxes_reap` waits until the ended ones are gone.
 */
bool sandboxes_end_unless(bool (*spared)(const char *id, const void *context), const void *context);
void sandboxes_reap(void);

/* Restarts every timeout. */
void sandboxes_touch(void);

/* Stops or destroys those whose time is up. Returns whether any may still expire. */
bool sandboxes_expire(void);

/* The objects of one page, newest first. */
json_t *sandboxes_describe(size_t first, size_t count, size_t *total);

struct local_sandbox *sandbox_find(const char *id, struct local_error *error);
json_t *sandbox_describe(struct local_sandbox *sandbox);

/* With a `source` it is a restore of the spec's snapshot, or else a fork of that running one. */
struct local_sandbox *sandbox_create(const struct local_sandbox_spec *spec,
                                     struct local_sandbox *source, struct local_error *error);

/* Pauses, stops, resumes or destroys it. */
bool sandbox_change_state(struct local_sandbox *sandbox, enum local_sandbox_state state,
                          struct local_error *error);
bool sandbox_update(struct local_sandbox *sandbox, const struct local_sandbox_spec *spec,
                    struct local_error *error);

/* Its files as of one moment. It must be running. */
bool sandbox_copy_files(struct local_sandbox *source, const char *directory,
                        struct local_error *error);

/* Keeps others from changing it, or what is in its directory. */
GMutexLocker *sandbox_lock(struct local_sandbox *sandbox);
const char *sandbox_id(const struct local_sandbox *sandbox);

/* Starts the guest if need be. All but a terminal wake a sleeping persistent sandbox. */
bool sandbox_submit(struct local_sandbox *sandbox, const struct jail_request *request,
                    struct jail_operation *operation, struct local_error *error);

/* Its guest's /proc, which the caller frees; NULL if no guest runs. */
char *sandbox_proc_path(struct local_sandbox *sandbox);

/* Restarts its timeout. Never waits for a change of state. */
void sandbox_touch(struct local_sandbox *sandbox);

/* Starts the thread that ends what has run out of time. It sleeps while nothing can expire. */
void expiry_start(void);

/* Something has got a deadline. */
void expiry_wake(void);

/* Snapshots as the API's objects, oldest first; or a new one, or NULL. `comment` may be NULL. */
json_t *snapshots_describe(const struct local_sandbox *sandbox);
json_t *snapshot_create(struct local_sandbox *sandbox, const char *comment,
                        struct local_error *error);

/* `id` is a UUID. */
bool snapshot_delete(struct local_sandbox *sandbox, const char *id, struct local_error *error);
bool snapshot_copy_files(struct local_sandbox *sandbox, const char *id, const char *directory,
                         struct local_error *error);
