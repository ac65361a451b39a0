#include "queue.h"

#include <errno.h>
#include <unistd.h>

/* The wait for the lock is on the loop, so that a stopped mount cannot fill the pool. */
#define LOCK_TIMEOUT_MS 5000
#define LOCK_RETRY_MS 3

struct env_operation *env_operation_create(struct env *env, struct waiter *waiter) {
    struct env_operation *operation = g_new0(struct env_operation, 1);
    operation->env = g_rc_box_acquire(env);
    if (waiter)
        waitlist_add(&operation->waiters, waiter);
    return operation;
}

/* A loop, not recursion: many operations in a row may finish without the disk. */
static void start_operations(struct env *env) {
    if (env->is_starting_operations)
        return;
    env = g_rc_box_acquire(env);
    env->is_starting_operations = true;
    for (struct env_operation *operation;
         !env->is_busy && (operation = g_queue_peek_head(&env->operations));) {
        env->is_busy = true;
        operation->next_step(operation);
    }
    env->is_starting_operations = false;
    env_unref(env);
}

void env_operation_queue(struct env_operation *operation, env_step *first_step) {
    operation->next_step = first_step;
    operation->queued_ms = clock_ms();
    g_queue_push_tail(&operation->env->operations, operation);
    start_operations(operation->env);
}

static void work_on_pool(uv_work_t *request) {
    struct env_operation *operation = CONTAINER_OF(request, struct env_operation, request);
    int lock =
        operation->needs_lock ? env_store_lock(&operation->env->store, &operation->fault) : -1;
    operation->got_lock = lock >= 0;
    operation->failed = operation->got_lock != operation->needs_lock || !operation->work(operation);
    if (lock >= 0)
        close(lock);
}

static void send_to_pool(void *context);

static void back_on_loop(uv_work_t *request, int status G_GNUC_UNUSED) {
    struct env_operation *operation = CONTAINER_OF(request, struct env_operation, request);
    struct env *env = operation->env;
    if (operation->got_lock) {
        env->last_locked_ms = clock_ms();
    } else if (operation->needs_lock && operation->fault.code == EWOULDBLOCK) {
        /* Operations that queued behind a stuck one have waited as long, and fail with it. */
        if (clock_ms() - MAX(operation->queued_ms, env->last_locked_ms) < LOCK_TIMEOUT_MS) {
            timer_start(&operation->retry, LOCK_RETRY_MS, send_to_pool, operation);
            return;
        }
        fault_set(&operation->fault, EBUSY, "continue or end the other mount, which may be stopped",
                  "another process has held %s for %d s", env->store.lock_path,
                  LOCK_TIMEOUT_MS / 1000);
    }
    operation->next_step(operation);
}

static void send_to_pool(void *context) {
    struct env_operation *operation = context;
    uv_queue_work(uv_default_loop(), &operation->request, work_on_pool, back_on_loop);
}

void env_operation_use_disk(struct env_operation *operation, env_work *work, bool needs_lock,
                            env_step *next_step) {
    operation->work = work;
    operation->needs_lock = needs_lock;
    operation->next_step = next_step;
    if (needs_lock && operation->env->is_forgotten) {
        operation->failed = !fault_set(&operation->fault, ENOENT, "use another sandbox",
                                       "the sandbox was destroyed");
        next_step(operation);
    } else {
        send_to_pool(operation);
    }
}

void env_operation_finish(struct env_operation *operation, const struct fault *fault) {
    struct env *env = operation->env;
    if (fault && waitlist_is_empty(&operation->waiters) && !operation->is_quiet)
        env_send_note(env, fault);
    waitlist_wake(&operation->waiters, fault);

    if (g_queue_peek_head(&env->operations) == operation) {
        g_queue_pop_head(&env->operations);
        env->is_busy = false;
    }
    g_bytes_unref(operation->bytes);
    env_vars_destroy(operation->vars);
    g_free(operation);
    start_operations(env);
    env_unref(env);
}
