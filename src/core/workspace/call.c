#include "call.h"

#include "file.h"
#include "miosafs/core/guest/changes.h"

#include <assert.h>

static void destroy(struct ws_call *call) {
    waiter_leave(&call->step);
    if (call->request) {
        call->request->caller = NULL;
        request_cancel(call->request);
    }
    if (call->finish)
        call->finish(call);
    file_unref(call->file);
    ws_release(call->node);
    g_free(call->bytes);
    g_free(call);
}

static void on_deserted(struct waitlist *waiters) {
    destroy(CONTAINER_OF(waiters, struct ws_call, waiters));
}

static void on_step(struct waiter *step, const struct fault *fault) {
    struct ws_call *call = CONTAINER_OF(step, struct ws_call, step);
    if (fault)
        call_end(call, fault);
    else
        call->next(call);
}

struct ws_call *call_begin(struct ws_node *node, struct ws_file *file, struct waiter *waiter) {
    struct ws_call *call = g_new(struct ws_call, 1);
    *call = (struct ws_call){ws_hold(node), file_ref(file), .waiters.deserted = on_deserted,
                             .step.wake = on_step};
    waitlist_add(&call->waiters, waiter);
    return call;
}

struct waiter *call_then(struct ws_call *call, call_step *next) {
    call->next = next;
    return &call->step;
}

void call_request(struct ws_call *call, struct ws_request *request) {
    assert(!call->request && !request->caller);
    call->request = request;
    request->caller = call;
    request_start(request);
}

void call_end(struct ws_call *call, const struct fault *fault) {
    if (!call)
        return;
    waitlist_wake(&call->waiters, fault);
    destroy(call);
}

void call_conclude(struct ws_call *call, const struct fault *fault) {
    if (call && fault)
        ws_report(call->node, NULL, fault);
    call_end(call, fault);
}

void call_succeed(struct ws_call *call) {
    call_end(call, NULL);
}

void call_on_answered(struct ws_request *request, const struct file_result *result) {
    call_conclude(request->caller, result->fault);
}

static bool has_changing_alias(const struct ws_node *node) {
    for (const struct ws_node *alias = node->next_alias; alias != node; alias = alias->next_alias) {
        if (alias->pending && node_is_alias(node, alias))
            return true;
    }
    return false;
}

/* The channel may break between output and its reports, which then follow once it reconnects. */
static bool has_all_reports(const struct workspace *workspace) {
    return workspace_use(workspace) == FILES_DISCONNECTED ||
           workspace_backend(workspace)->has_caught_up(workspace->sandbox, workspace->tree);
}

bool workspace_has_caught_up(const struct ws_node *node) {
    return !has_changing_alias(node) && !changes_are_under_way(ws_sandbox(node), ws_tree(node)) &&
           has_all_reports(node->workspace);
}

static void on_caught_up(struct waiter *step, const struct fault *fault) {
    if (fault)
        ws_report(CONTAINER_OF(step, struct ws_call, step)->node, NULL, fault);
    step->wake = on_step;
    on_step(step, fault);
}

static void on_changes_made(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    const struct workspace *workspace = CONTAINER_OF(step, struct ws_call, step)->node->workspace;
    step->wake = on_caught_up;
    if (has_all_reports(workspace))
        on_caught_up(step, NULL);
    else
        workspace_backend(workspace)->catch_up(workspace->sandbox, workspace->tree, step);
}

void call_catch_up(struct ws_call *call, call_step *next) {
    call_then(call, next)->wake = on_changes_made;
    if (has_changing_alias(call->node))
        changes_await(ws_sandbox(call->node), &call->step);
    else
        changes_await_sent(ws_sandbox(call->node), ws_tree(call->node), &call->step);
}
