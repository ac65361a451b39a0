/*
 * The verbs that change a sandbox. Each wakes its waiter when the result is visible and ready. If
 * the waiter leaves, a request that was already sent runs to its end; an unsent one is dropped.
 */
#pragma once

#include "miosafs/core/account/sandbox.h"

/*
 * Asking for the state that it is in succeeds. Pause, stop and resume of one sandbox keep
 * their order, unless one is stuck. `seconds` is for API_EXTEND.
 */
void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter);

/* Fails with EINVAL if, by what is known now, that change would discard the sandbox's disk. */
bool lifecycle_check_change(const struct sandbox *sandbox, enum api_change change,
                            struct fault *fault);

/* Fails if, by what is known now and with the verbs under way, lifecycle_create would. */
bool lifecycle_precheck_create(struct account *account, const struct api_blueprint *blueprint,
                               struct sandbox *source, struct fault *fault);

/* Creates one sandbox, whatever is retried. With `source`, it forks or restores, and copies env. */
void lifecycle_create(struct account *account, const struct api_blueprint *blueprint,
                      struct sandbox *source, struct waiter *waiter);

/* These take turns with others of their kind, for the same sandbox. */
void lifecycle_rename(struct sandbox *sandbox, const char *name, struct waiter *waiter);
void lifecycle_set_always_on(struct sandbox *sandbox, bool is_on, struct waiter *waiter);
void lifecycle_set_idle(struct sandbox *sandbox, int64_t seconds, struct waiter *waiter);

enum timeout_kind {
    TIMEOUT_MAIN,
    TIMEOUT_IDLE,
    TIMEOUT_KINDS
};

/* The same, in any state of the sandbox, and unmounting waits for it. */
void lifecycle_set_timeout(struct sandbox *sandbox, enum timeout_kind kind, int64_t seconds,
                           struct waiter *waiter);

void lifecycle_publish(struct sandbox *sandbox, int port, bool is_public, struct waiter *waiter);
void lifecycle_unpublish(struct sandbox *sandbox, int port, struct waiter *waiter);

/* With a NULL name, it is named after the time. `snapshot` is a name or an id. */
void lifecycle_snapshot(struct sandbox *sandbox, const char *name, struct waiter *waiter);
void lifecycle_unsnapshot(struct sandbox *sandbox, const char *snapshot, struct waiter *waiter);
void lifecycle_restore(struct sandbox *sandbox, const char *snapshot, const char *name,
                       struct waiter *waiter);

/* Gives the table `snapshots`. */
void lifecycle_list_snapshots(struct sandbox *sandbox, struct bytes_waiter *waiter);

/* Fails if, by what is known now, another sandbox has the name. */
bool lifecycle_precheck_rename(struct sandbox *sandbox, const char *name, struct fault *fault);
