#include "miosafs/local/loop.h"

#include <glib.h>
#include <uv.h>

enum {
    SPARE_THREADS = 16
};

static void on_poll(uv_poll_t *handle, int status, int events) {
    struct watch *watch = handle->data;
    if (status < 0) { /* libuv has suspended it */
        events = watch->events;
        watch->events = 0;
    }
    watch->ready(watch->context, events);
}

void watch_set(struct watch *watch, int fd, int events, void (*ready)(void *, int), void *context) {
    watch->ready = ready;
    watch->context = context;
    if (events == watch->events)
        return;
    if (!watch->handle) {
        watch->handle = g_new(uv_poll_t, 1);
        int error = uv_poll_init(uv_default_loop(), watch->handle, fd);
        if (error)
            g_error("cannot watch a descriptor: %s", uv_strerror(error));
        watch->handle->data = watch;
    }
    watch->events = events;
    uv_poll_start(watch->handle, events, on_poll);
}

void watch_stop(struct watch *watch) {
    if (watch->handle)
        uv_close((uv_handle_t *)watch->handle, (uv_close_cb)g_free);
    *watch = (struct watch){0};
}

struct task {
    void (*work)(void *);
    void (*done)(void *);
    void *context;
};

/* Not libuv's pool, whose fixed number of threads a few long commands would use up. */
static struct {
    GThreadPool *pool;
    GAsyncQueue *finished;
    uv_async_t wake;
} workers;

static void perform(void *pointer, void *unused G_GNUC_UNUSED) {
    struct task *task = pointer;
    task->work(task->context);
    g_async_queue_push(workers.finished, task);
    uv_async_send(&workers.wake);
}

static void on_finished(uv_async_t *handle G_GNUC_UNUSED) {
    for (struct task *task; (task = g_async_queue_try_pop(workers.finished)); g_free(task))
        task->done(task->context);
}

void workers_start(void) {
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    workers.pool = g_thread_pool_new(perform, NULL, -1, FALSE, NULL);
    workers.finished = g_async_queue_new();
    uv_async_init(uv_default_loop(), &workers.wake, on_finished);
}

void workers_run(void (*work)(void *), void (*done)(void *), void *context) {
    struct task task = {work, done, context};
    g_thread_pool_push(workers.pool, g_memdup2(&task, sizeof task), NULL);
}
