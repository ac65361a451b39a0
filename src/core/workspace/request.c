#include "request.h"

#include "behind.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/gate.h"
#include "staging.h"

#include <errno.h>

#define ASK_AGAIN_MS 200
/* As for one call: after a broken attempt, and after one that was turned away. */
#define RETRIES_MAX 3
#define REFUSALS_MAX 10

struct ws_request {
    struct workspace *workspace;
    struct request_spec spec;
    GList link;
    bool admitted, cancelled, changes_something;
    bool held_back;     /* it queued for so long that the sandbox may have fallen asleep */
    int64_t busy_since; /* 0 until the sandbox has refused it for now */
    bool may_have_acted, follows_changes;
    int failures;
    struct fault failure; /* of the attempt before the one that was held back; else 0 */

    struct gate_pass pass;
    struct waiter changes_ended;
    struct timer timer;
    struct guest_file_call *call;
    struct moment sent;
    GPtrArray *discards; /* the staged files that it deletes */
};

static bool disturbs(const struct claim *claim, const struct claim *other) {
    if (claim->kind == CLAIM_MOVE && node_is_within(other->node, claim->node))
        return true;
    return claim->kind >= CLAIM_CHANGE && other->kind == CLAIM_LIST &&
           (other->node == claim->node || other->node == claim->node->parent);
}

static bool conflict(const struct ws_request *first, const struct ws_request *second) {
    for (size_t i = 0; i < CLAIMS_MAX && first->spec.claims[i].node; i++) {
        for (size_t j = 0; j < CLAIMS_MAX && second->spec.claims[j].node; j++) {
            const struct claim *one = &first->spec.claims[i], *other = &second->spec.claims[j];
            if (disturbs(one, other) || disturbs(other, one))
                return true;
        }
    }
    return false;
}

static void enter_gate(void *context);

static void admit_if_free(struct ws_request *request) {
    if (request->admitted)
        return;
    for (const GList *earlier = request->link.prev; earlier; earlier = earlier->prev) {
        if (conflict(earlier->data, request))
            return;
    }
    request->admitted = true;
    timer_start(&request->timer, 0, enter_gate, request);
}

static void end(struct ws_request *request, struct request_result *result) {
    struct workspace *workspace = request->workspace;
    g_queue_unlink(&workspace->requests, &request->link);
    result->sent = request->sent;
    result->may_have_acted |= request->may_have_acted;
    request->spec.done(request->spec.context, result);
    for (GList *link = workspace->requests.head; link; link = link->next)
        admit_if_free(link->data);
    for (size_t i = 0; i < CLAIMS_MAX; i++)
        ws_release(request->spec.claims[i].node);
    ws_release(workspace->root);
    g_clear_pointer(&request->discards, g_ptr_array_unref);
    g_free(request);
}

void request_skip(struct ws_request *request, const struct fault *fault) {
    end(request, &(struct request_result){.fault = fault});
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct ws_request *request = CONTAINER_OF(pass, struct ws_request, pass);
    if (fault && fault->code == EBUSY && api_status(pass->sandbox->account->api).only_reserve_left)
        timer_start(&request->timer, ASK_AGAIN_MS, enter_gate, request);
    else if (fault)
        request_skip(request, fault);
    else
        request->spec.send(request->spec.context, request);
}

static void on_changes_ended(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    enter_gate(CONTAINER_OF(waiter, struct ws_request, changes_ended));
}

static void enter_gate(void *context) {
    struct ws_request *request = context;
    struct fault fault;
    request->held_back = false;
    request->sent.tick = 0;
    if (request->cancelled || request->workspace->stopping) {
        fault_set(&fault, ECANCELED, "try again", "%s",
                  request->workspace->stopping ? "the mount is ending" : "the call was cancelled");
        request_skip(request, &fault);
    } else if (request->workspace->tree == TREE_ROOTFS && !request->follows_changes) {
        /* It has a server of its own, and must not overtake the workspace's. */
        request->follows_changes = true;
        request->changes_ended.wake = on_changes_ended;
        changes_await(request->pass.sandbox, false, &request->changes_ended);
    } else if (workspace_use(request->workspace) != FILES_UNLINKED &&
               sandbox_is_running(request->pass.sandbox, &fault)) {
        request->spec.send(request->spec.context, request);
    } else {
        gate_enter(&request->pass);
    }
}

static bool may_send(void *context, struct fault *fault) {
    struct ws_request *request = context;
    request->failure = *fault;
    request->held_back = !gate_is_still_open(&request->pass, fault);
    if (!request->held_back)
        request->sent = workspace_now(request->workspace);
    return !request->held_back;
}

/* Each pass of the gate begins a new call, so the call's own limits never come. */
static bool may_try_again(struct ws_request *request, const struct file_result *reply) {
    request->may_have_acted |= reply->may_have_acted;
    if (!request->failure.code)
        return true;
    if (!reply->was_busy)
        return ++request->failures <= (request->may_have_acted ? RETRIES_MAX : REFUSALS_MAX);
    if (!request->busy_since)
        request->busy_since = clock_ms();
    return clock_ms() - request->busy_since < request->pass.sandbox->account->settings.timeout_ms;
}

static void on_reply(void *context, const struct file_result *reply) {
    struct ws_request *request = context;
    struct workspace *workspace = request->workspace;
    request->call = NULL;
    if (reply->was_rerouted) {
        enter_gate(request);
        return;
    }
    if (request->held_back) {
        if (may_try_again(request, reply))
            enter_gate(request);
        else
            request_skip(request, &request->failure);
        return;
    }
    if (!reply->was_answered)
        gate_reenter(&request->pass, reply->fault);
    else if (request->sent.tick > workspace->answered.tick)
        workspace->answered = request->sent;
    for (guint i = 0; reply->was_answered && request->discards && i < request->discards->len; i++)
        staging_end(workspace, request->discards->pdata[i]);
    if (request->changes_something)
        workspace_note_change(workspace);
    GPtrArray *inventories = reply->inventories;
    end(request, &(struct request_result){reply->fault, reply->may_have_acted,
                                          inventories ? inventories->pdata[0] : NULL,
                                          .inventories = inventories, .content = reply->content,
                                          .space = reply->space});
}

static bool fits_way(const struct file_ops *files, const struct file_op *op, struct fault *fault) {
    bool is_for_channel =
        op->kind == OP_READ || op->kind == OP_STATFS || (op->kind == OP_STORE && !op->staged);
    return files->link || !is_for_channel ||
           fault_set(fault, ENOTSUP, "open it again",
                     "this needs the channel, which has been lost");
}

bool request_was_rerouted(const struct ws_node *node, const struct fault *fault) {
    return fault && fault->code == ENOTSUP && !ws_is_on_channel(node);
}

/* Work that began on the plain path with a staged file ends there. */
static const struct file_ops *files_for(struct workspace *workspace, const struct file_op *op) {
    bool is_plain = op->staged || op->kind == OP_DOWNLOAD || op->kind == OP_DISCARD;
    return is_plain ? guest_of(workspace->sandbox)->plain_files : workspace_files(workspace);
}

void request_send(struct ws_request *request, struct ws_node *node, struct file_op op) {
    struct workspace *workspace = request->workspace;
    struct sandbox *sandbox = workspace->sandbox;
    const struct account_settings *settings = &sandbox->account->settings;
    const struct file_ops *files = files_for(workspace, &op);
    struct fault fault;
    bool is_reachable = node_is_reachable(op.kind == OP_MAKE ? node->parent : node, &fault);
    if ((!is_reachable && !(op.kind == OP_READ && op.handle)) || !fits_way(files, &op, &fault)) {
        request_skip(request, &fault);
        return;
    }
    g_autofree char *path = is_reachable ? node_path(node) : g_strdup("");
    op.path = path;
    op.mode = node->stat.mode;
    op.tree = workspace->tree;
    op.in_place = settings->in_place;
    const struct ws_node *place = request->spec.claims[1].node;
    op.is_in_order = settings->write_behind && files->link && op.tree == TREE_WORKSPACE;
    if (op.is_in_order)
        behind_guard(node, place, &op);
    request->changes_something = op.kind >= OP_MAKE;
    op.forces = request->changes_something && node->parent && node->parent->directory->admits_root;
    g_clear_pointer(&request->discards, g_ptr_array_unref);
    if (files->link)
        request->sent = workspace_now(workspace);
    else if (op.kind != OP_DOWNLOAD && op.kind != OP_UPLOAD)
        op.discards = request->discards = staging_list_abandoned(workspace);
    if (op.is_in_order && request->changes_something &&
        workspace_use(workspace) != FILES_UNLINKED && behind_take(node, place, &op))
        end(request, &(struct request_result){.is_behind = true});
    else
        request->call =
            files->start(sandbox, &op,
                         &(struct file_terms){on_reply, may_send, request, request->pass.reserved});
}

bool request_needs_staging(const struct ws_node *node, struct file_op op) {
    g_autofree char *path = node_path(node);
    op.path = path;
    op.mode = node->stat.mode;
    return guest_of(ws_sandbox(node))->plain_files->needs_staging(ws_sandbox(node), &op);
}

/* A request that may use the reserve must not wait for one that may not. */
static void promote_obstacles(const struct ws_request *request) {
    for (const GList *link = request->link.prev; link; link = link->prev) {
        struct ws_request *earlier = link->data;
        if (earlier->pass.reserved || !conflict(earlier, request))
            continue;
        earlier->pass.reserved = true;
        if (earlier->call && earlier->call->ops->promote)
            earlier->call->ops->promote(earlier->call);
        if (earlier->pass.waiter.list)
            sandbox_promote_refresh(earlier->workspace->sandbox);
        promote_obstacles(earlier);
    }
}

struct ws_request *request_start(struct workspace *workspace, const struct request_spec *spec) {
    struct ws_request *request = g_new(struct ws_request, 1);
    *request = (struct ws_request){
        .workspace = ws_hold(workspace->root)->workspace,
        .spec = *spec,
        .link.data = request,
        .pass = {workspace->sandbox, MUST_NOT_WAKE, spec->reserved, &workspace->answered,
                 .done = on_gate_passed},
    };
    for (size_t i = 0; i < CLAIMS_MAX; i++)
        ws_hold(spec->claims[i].node);
    g_queue_push_tail_link(&workspace->requests, &request->link);
    if (spec->reserved)
        promote_obstacles(request);
    admit_if_free(request);
    return request;
}

void request_cancel(struct ws_request *request) {
    if (!request)
        return;
    request->cancelled = true;
    if (request->call) {
        request->call->ops->cancel(request->call);
        return;
    }
    waiter_leave(&request->pass.waiter);
    waiter_leave(&request->changes_ended);
    request->admitted = true;
    timer_start(&request->timer, 0, enter_gate, request);
}

void requests_cancel_all(struct workspace *workspace) {
    for (GList *link = workspace->requests.head; link; link = link->next)
        request_cancel(link->data);
}

bool request_was_sent(const struct ws_request *request, struct moment *sent) {
    *sent = request->sent;
    return sent->tick != 0;
}
