#include "call.h"

#include <uv.h>

struct disk_work {
    uv_work_t request;
    struct ws_call *call;
    bool (*work)(struct ws_call *call, struct fault *fault);
    call_step *next;
    bool succeeded;
    struct fault fault;
};

static void run_calls(struct ws_node *node) {
    if (node->running_calls)
        return;
    ws_hold(node)->running_calls = true;
    for (struct ws_call *call; (call = g_queue_peek_head(&node->calls)) && !call->begun;) {
        call->begun = true;
        call->run(call);
    }
    node->running_calls = false;
    ws_release(node);
}

void call_end(struct ws_call *call, const struct fault *fault) {
    struct ws_node *node = call->node;
    if (fault && !call->reported)
        ws_report(node, NULL, fault);
    g_queue_unlink(&node->calls, &call->link);
    waitlist_wake(&call->waiters, fault);
    g_free(call->bytes);
    g_free(call);
    run_calls(node);
    ws_release(node);
}

static void on_deserted(struct waitlist *waiters) {
    struct ws_call *call = CONTAINER_OF(waiters, struct ws_call, waiters);
    if (call->begun)
        request_cancel(call->request);
    else if (!call->must_run)
        call_end(call, NULL);
}

void call_start(const struct ws_call *call, struct waiter *waiter) {
    struct ws_call *copy = g_memdup2(call, sizeof *call);
    copy->link.data = copy;
    copy->waiters.deserted = on_deserted;
    if (waiter)
        waitlist_add(&copy->waiters, waiter);
    g_queue_push_tail_link(&ws_hold(call->node)->calls, &copy->link);
    run_calls(call->node);
}

static void work_off_loop(uv_work_t *request) {
    struct disk_work *disk = CONTAINER_OF(request, struct disk_work, request);
    disk->succeeded = disk->work(disk->call, &disk->fault);
}

static void on_worked(uv_work_t *request, int status G_GNUC_UNUSED) {
    g_autofree struct disk_work *disk = CONTAINER_OF(request, struct disk_work, request);
    disk->next(disk->call, disk->succeeded ? NULL : &disk->fault);
}

void call_use_disk(struct ws_call *call, bool (*work)(struct ws_call *call, struct fault *fault),
                   call_step *next) {
    struct disk_work *disk = g_new(struct disk_work, 1);
    *disk = (struct disk_work){.call = call, .work = work, .next = next};
    uv_queue_work(uv_default_loop(), &disk->request, work_off_loop, on_worked);
}
