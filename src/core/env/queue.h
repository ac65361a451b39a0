/* An env's operations run one at a time, in order, in steps on the loop and work on the pool. */
#pragma once

#include "miosafs/base/timer.h"
#include "miosafs/core/env/env.h"
#include "store.h"

#include <uv.h>

struct env_operation;

/* On the loop. It must end in env_operation_use_disk or env_operation_finish. */
typedef void env_step(struct env_operation *operation);
/* On the pool, with the operation and its edit to itself. On false, operation->fault is set. */
typedef bool env_work(struct env_operation *operation);

/* A reference-counted box: the owner, each edit and each operation hold one reference. */
struct env {
    struct env_store store;
    void (*note)(void *context, const struct fault *note);
    void *context;
    struct env_vars *vars; /* as of the last load or commit */
    GBytes *text;
    bool is_forgotten;

    GQueue operations;
    bool is_busy, is_starting_operations;
    int64_t last_locked_ms;
};

struct env_operation {
    struct env *env;
    struct waitlist waiters;
    bool is_quiet; /* a failure that nobody waits for is not worth a note */

    /* For the steps. The operation frees `bytes` and `vars`. */
    struct env_edit *edit;
    struct env_operation *next;
    GBytes *bytes;
    size_t size;
    struct env_vars *vars;

    /* The outcome of the last work. */
    bool failed;
    struct fault fault;

    /* The queue's own. */
    env_step *next_step;
    env_work *work;
    bool needs_lock, got_lock;
    int64_t queued_ms;
    uv_work_t request;
    struct timer retry;
};

void env_unref(struct env *env);
void env_send_note(struct env *env, const struct fault *note);

/* Makes `vars`, which it takes, what readers see. */
void env_publish(struct env *env, struct env_vars *vars);

struct env_operation *env_operation_create(struct env *env, struct waiter *waiter);
void env_operation_queue(struct env_operation *operation, env_step *first_step);

/* Runs `work`, under the store's lock if it needs that, and then the next step. */
void env_operation_use_disk(struct env_operation *operation, env_work *work, bool needs_lock,
                            env_step *next_step);

/* Wakes the waiter and frees the operation, which is either running or was never queued. */
void env_operation_finish(struct env_operation *operation, const struct fault *fault);
