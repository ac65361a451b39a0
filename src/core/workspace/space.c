/* What the guest's disk has room for. */
#include "request.h"

struct space_query {
    struct ws_node *node;
    struct statvfs *space;
    struct ws_request *request;
    struct waitlist done;
};

static void send_query(void *context, struct ws_request *request) {
    request_send(request, ((struct space_query *)context)->node,
                 (struct file_op){.kind = OP_STATFS});
}

static void on_answered(void *context, const struct request_result *result) {
    g_autofree struct space_query *query = context;
    const struct fault *fault =
        request_was_rerouted(query->node, result->fault) ? NULL : result->fault;
    if (fault)
        ws_report(query->node, NULL, fault);
    else if (!result->fault && !waitlist_is_empty(&query->done))
        *query->space = *result->space;
    waitlist_wake(&query->done, fault);
}

static void on_deserted(struct waitlist *done) {
    request_cancel(CONTAINER_OF(done, struct space_query, done)->request);
}

void ws_measure_space(struct ws_node *node, struct statvfs *space, struct waiter *waiter) {
    if (!ws_is_on_channel(node)) {
        waiter->wake(waiter, NULL);
        return;
    }
    while (!node->directory || !node_is_reachable(node, NULL))
        node = node->parent;
    struct space_query *query = g_new(struct space_query, 1);
    *query = (struct space_query){node, space, .done.deserted = on_deserted};
    waitlist_add(&query->done, waiter);
    struct request_spec spec = {
        .claims = {{node, CLAIM_READ}}, .send = send_query, .done = on_answered, .context = query};
    query->request = request_start(node->workspace, &spec);
}
