#include "task.h"

#include <uv.h>

struct disk_work {
    uv_work_t request;
    struct task *task;
    bool (*work)(struct task *task, struct fault *fault);
    task_step *next;
    bool succeeded;
    struct fault fault;
};

static void run_tasks(struct ws_node *node) {
    if (node->running_tasks)
        return;
    ws_hold(node)->running_tasks = true;
    for (struct task *task; (task = g_queue_peek_head(&node->tasks)) && !task->begun;) {
        task->begun = true;
        task->run(task);
    }
    node->running_tasks = false;
    ws_release(node);
}

void task_end(struct task *task, const struct fault *fault) {
    struct ws_node *node = task->node;
    if (fault && !task->reported)
        ws_report(node, NULL, fault);
    g_queue_unlink(&node->tasks, &task->link);
    waitlist_wake(&task->waiters, fault);
    g_free(task->bytes);
    g_free(task);
    run_tasks(node);
    ws_release(node);
}

static void on_deserted(struct waitlist *waiters) {
    struct task *task = CONTAINER_OF(waiters, struct task, waiters);
    if (task->begun)
        errand_cancel(task->errand);
    else if (!task->must_run)
        task_end(task, NULL);
}

void task_start(const struct task *task, struct waiter *waiter) {
    struct task *copy = g_memdup2(task, sizeof *task);
    copy->link.data = copy;
    copy->waiters.deserted = on_deserted;
    if (waiter)
        waitlist_add(&copy->waiters, waiter);
    g_queue_push_tail_link(&ws_hold(task->node)->tasks, &copy->link);
    run_tasks(task->node);
}

static void work_off_loop(uv_work_t *request) {
    struct disk_work *disk = CONTAINER_OF(request, struct disk_work, request);
    disk->succeeded = disk->work(disk->task, &disk->fault);
}

static void on_worked(uv_work_t *request, int status G_GNUC_UNUSED) {
    g_autofree struct disk_work *disk = CONTAINER_OF(request, struct disk_work, request);
    disk->next(disk->task, disk->succeeded ? NULL : &disk->fault);
}

void task_use_disk(struct task *task, bool (*work)(struct task *task, struct fault *fault),
                   task_step *next) {
    struct disk_work *disk = g_new(struct disk_work, 1);
    *disk = (struct disk_work){.task = task, .work = work, .next = next};
    uv_queue_work(uv_default_loop(), &disk->request, work_off_loop, on_worked);
}
