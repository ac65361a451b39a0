#include "queue.h"

#include <errno.h>
#include <unistd.h>

/* The wait for the lock is on the loop, so that a stopped mount cannot fill the pool. */
#define LOCK_PATIENCE_MS 5000
#define LOCK_RETRY_MS 3

struct env_job *env_job_create(struct env *env, struct waiter *waiter) {
    struct env_job *job = g_new0(struct env_job, 1);
    job->env = g_rc_box_acquire(env);
    if (waiter)
        waitlist_add(&job->waiters, waiter);
    return job;
}

/* A loop, not recursion: many jobs in a row may finish without the disk. */
static void start_jobs(struct env *env) {
    if (env->is_starting_jobs)
        return;
    env = g_rc_box_acquire(env);
    env->is_starting_jobs = true;
    for (struct env_job *job; !env->is_busy && (job = g_queue_peek_head(&env->jobs));) {
        env->is_busy = true;
        job->next_step(job);
    }
    env->is_starting_jobs = false;
    env_unref(env);
}

void env_job_queue(struct env_job *job, env_step *first_step) {
    job->next_step = first_step;
    job->queued_ms = clock_ms();
    g_queue_push_tail(&job->env->jobs, job);
    start_jobs(job->env);
}

static void work_on_pool(uv_work_t *request) {
    struct env_job *job = CONTAINER_OF(request, struct env_job, request);
    int lock = job->needs_lock ? env_store_lock(&job->env->store, &job->fault) : -1;
    job->got_lock = lock >= 0;
    job->failed = job->got_lock != job->needs_lock || !job->work(job);
    if (lock >= 0)
        close(lock);
}

static void send_to_pool(void *context);

static void back_on_loop(uv_work_t *request, int status) {
    (void)status;
    struct env_job *job = CONTAINER_OF(request, struct env_job, request);
    struct env *env = job->env;
    if (job->got_lock) {
        env->last_locked_ms = clock_ms();
    } else if (job->needs_lock && job->fault.code == EWOULDBLOCK) {
        /* Jobs that queued behind a stuck one have waited as long, and fail with it. */
        if (clock_ms() - MAX(job->queued_ms, env->last_locked_ms) < LOCK_PATIENCE_MS) {
            timer_start(&job->retry, LOCK_RETRY_MS, send_to_pool, job);
            return;
        }
        fault_set(&job->fault, EBUSY, "continue or end the other mount, which may be stopped",
                  "another process has held %s for %d s", env->store.lock_path,
                  LOCK_PATIENCE_MS / 1000);
    }
    job->next_step(job);
}

static void send_to_pool(void *context) {
    struct env_job *job = context;
    uv_queue_work(uv_default_loop(), &job->request, work_on_pool, back_on_loop);
}

void env_job_use_disk(struct env_job *job, env_work *work, bool needs_lock, env_step *next_step) {
    job->work = work;
    job->needs_lock = needs_lock;
    job->next_step = next_step;
    if (needs_lock && job->env->is_forgotten) {
        job->failed =
            !fault_set(&job->fault, ENOENT, "use another sandbox", "the sandbox was destroyed");
        next_step(job);
    } else {
        send_to_pool(job);
    }
}

void env_job_finish(struct env_job *job, const struct fault *fault) {
    struct env *env = job->env;
    if (fault && waitlist_is_empty(&job->waiters) && !job->is_quiet)
        env_send_note(env, fault);
    waitlist_wake(&job->waiters, fault);

    if (g_queue_peek_head(&env->jobs) == job) {
        g_queue_pop_head(&env->jobs);
        env->is_busy = false;
    }
    g_bytes_unref(job->bytes);
    env_vars_destroy(job->vars);
    g_free(job);
    start_jobs(env);
    env_unref(env);
}
