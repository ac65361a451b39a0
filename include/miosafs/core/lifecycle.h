/*
 * The verbs that change a sandbox. Each wakes its waiter when the result is visible and ready. If
 * the waiter leaves, a request that was already sent is seen through; an unsent one is dropped.
 */
#pragma once

#include "miosafs/core/sandbox.h"

/*
 * Asking for the state that it is in succeeds. Pause, stop and resume of one sandbox keep their
 * order, unless one is stuck. `seconds` is for API_EXTEND.
 */
void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter);

/* Creates one sandbox, whatever is retried. With `source`, forks that one and copies its env. */
void lifecycle_create(struct account *account, const struct api_blueprint *blueprint,
                      struct sandbox *source, struct waiter *waiter);

/* As the mount ends: fails every job but a pause, stop or destroy, which holds the account. */
void lifecycle_abort_all(struct account *account);
