#include "errand.h"

#include "script.h"

#include <errno.h>
#include <string.h>

#define COPY_BYTES_PER_MS 10000
#define ASK_AGAIN_MS 200
/* What the service passes on of a command's output. */
#define OUTPUT_MAX 10000000

struct errand {
    struct workspace *workspace;
    struct errand_plan plan;
    GList link;
    bool admitted, cancelled;
    bool held_back; /* it queued for so long that the sandbox may have fallen asleep */

    struct waiter state_known;
    struct timer timer;
    struct guest_call *script;
    struct api_call *transfer;
    struct moment sent;
    GPtrArray *swept; /* the staged files that its script deletes */
};

static bool disturbs(const struct claim *claim, const struct claim *other) {
    if (claim->kind == CLAIM_MOVE && node_is_within(other->node, claim->node))
        return true;
    return claim->kind >= CLAIM_CHANGE && other->kind == CLAIM_LIST &&
           (other->node == claim->node || other->node == claim->node->parent);
}

static bool conflict(const struct errand *first, const struct errand *second) {
    for (size_t i = 0; i < CLAIMS_MAX && first->plan.claims[i].node; i++) {
        for (size_t j = 0; j < CLAIMS_MAX && second->plan.claims[j].node; j++) {
            const struct claim *one = &first->plan.claims[i], *other = &second->plan.claims[j];
            if (disturbs(one, other) || disturbs(other, one))
                return true;
        }
    }
    return false;
}

static void check_state(void *context);

static void admit_if_free(struct errand *errand) {
    if (errand->admitted)
        return;
    for (const GList *earlier = errand->link.prev; earlier; earlier = earlier->prev) {
        if (conflict(earlier->data, errand))
            return;
    }
    errand->admitted = true;
    timer_start(&errand->timer, 0, check_state, errand);
}

static void end(struct errand *errand, struct errand_result *result) {
    struct workspace *workspace = errand->workspace;
    g_queue_unlink(&workspace->errands, &errand->link);
    result->sent = errand->sent;
    errand->plan.done(errand->plan.context, result);
    for (GList *link = workspace->errands.head; link; link = link->next)
        admit_if_free(link->data);
    for (size_t i = 0; i < CLAIMS_MAX; i++)
        ws_release(errand->plan.claims[i].node);
    ws_release(workspace->root);
    g_clear_pointer(&errand->swept, g_ptr_array_unref);
    g_free(errand);
}

void errand_skip(struct errand *errand, const struct fault *fault) {
    end(errand, &(struct errand_result){.fault = fault});
}

/* A call that was answered shows as well as a look at the state that the sandbox was running. */
static bool was_seen_running(const struct workspace *workspace, int64_t within_ms) {
    const struct sandbox *sandbox = workspace->sandbox;
    struct fault unused;
    int64_t at = sandbox->facts_at;
    if (workspace->answered.tick > sandbox->facts_tick)
        at = MAX(at, workspace->answered.at);
    return sandbox_is_running(sandbox, &unused) && clock_ms() - at < within_ms;
}

static void on_state_known(struct waiter *waiter, const struct fault *fault) {
    struct errand *errand = CONTAINER_OF(waiter, struct errand, state_known);
    struct sandbox *sandbox = errand->workspace->sandbox;
    struct fault asleep;
    if (fault && fault->code == EBUSY && api_status(sandbox->account->api).only_reserve_left)
        timer_start(&errand->timer, ASK_AGAIN_MS, check_state, errand);
    else if (fault)
        errand_skip(errand, fault);
    else if (!sandbox_is_running(sandbox, &asleep))
        errand_skip(errand, &asleep);
    else
        errand->plan.send(errand->plan.context, errand);
}

static void check_state(void *context) {
    struct errand *errand = context;
    struct workspace *workspace = errand->workspace;
    struct fault fault;
    errand->held_back = false;
    errand->sent.tick = 0;
    if (errand->cancelled || workspace->stopping) {
        fault_set(&fault, ECANCELED, "try again", "%s",
                  workspace->stopping ? "the mount is ending" : "the call was cancelled");
        errand_skip(errand, &fault);
    } else if (was_seen_running(workspace, SEEN_RUNNING_REFRESH_MS)) {
        errand->plan.send(errand->plan.context, errand);
    } else {
        sandbox_refresh(workspace->sandbox, SEEN_RUNNING_REFRESH_MS, errand->plan.reserved,
                        &errand->state_known);
    }
}

static bool may_send(void *context, struct fault *fault) {
    struct errand *errand = context;
    errand->held_back = !was_seen_running(errand->workspace, SEEN_RUNNING_MS);
    if (errand->held_back)
        return fault_set(fault, EHOSTDOWN, "try again", "the sandbox may be asleep");
    errand->sent = workspace_now(errand->workspace);
    return true;
}

static GPtrArray *decode(const char *output, size_t size) {
    const char *start = size ? memmem(output, size, OUTPUT_MARK, strlen(OUTPUT_MARK)) : NULL;
    if (!start)
        return NULL;
    start += strlen(OUTPUT_MARK);
    size -= (size_t)(start - output);
    guchar *bytes = g_malloc(size / 4 * 3 + 3);
    int state = 0;
    guint saved = 0;
    size_t decoded = g_base64_decode_step(start, size, bytes, &state, &saved);
    GPtrArray *inventories = inventory_parse((const char *)bytes, decoded);
    g_free(bytes);
    return inventories;
}

static GPtrArray *read_inventories(const struct api_result *reply, struct fault *fault) {
    size_t size = 0, said_size = 0;
    const char *output = reply->output ? g_bytes_get_data(reply->output, &size) : NULL;
    const char *said =
        reply->error_output ? g_bytes_get_data(reply->error_output, &said_size) : NULL;
    if (reply->exit.timed_out) {
        fault_set(fault, ETIMEDOUT,
                  "try again, or mount with a longer timeout=", "the guest did not finish in time");
        return NULL;
    }
    GPtrArray *inventories = reply->exit.code == 0 ? decode(output, size) : NULL;
    if (inventories)
        return inventories;
    inventory_explain_failure(said, said_size, fault);
    if (size >= OUTPUT_MAX)
        fault_set(fault, E2BIG, "use a command in exec/", "the directory is too large to list");
    /* Even a good listing complains of the patterns that matched nothing. */
    else if (reply->exit.code == 0 && (said_size == 0 || fault->code == ENOENT))
        fault_set(fault, EIO, "try again", "the guest's answer is cut short or makes no sense");
    return NULL;
}

static void on_reply(void *context, struct api_result *reply) {
    struct errand *errand = context;
    struct workspace *workspace = errand->workspace;
    bool was_script = g_steal_pointer(&errand->script) != NULL;
    errand->transfer = NULL;
    if (errand->held_back) {
        check_state(errand);
        return;
    }
    struct errand_result result = {.fault = reply->fault, .may_have_acted = reply->may_have_acted};
    g_autoptr(GPtrArray) inventories = NULL;
    struct fault fault;
    if (!reply->fault && errand->sent.tick > workspace->answered.tick)
        workspace->answered = errand->sent;
    if (reply->fault && (reply->fault->code == EHOSTDOWN || reply->fault->code == ENOENT))
        sandbox_distrust_facts(workspace->sandbox);
    if (!reply->fault && was_script) {
        script_note_swept(workspace, errand->swept);
        result.inventories = inventories = read_inventories(reply, &fault);
        if (inventories) {
            result.inventory = inventories->pdata[0];
        } else {
            g_strlcpy(fault.request_id, reply->request_id, sizeof fault.request_id);
            result.fault = &fault;
        }
    }
    end(errand, &result);
}

static struct api_terms terms_of(struct errand *errand) {
    return (struct api_terms){
        .done = on_reply,
        .context = errand,
        .reserved = errand->plan.reserved,
        .patient = true,
        .may_send = may_send,
    };
}

void errand_run(struct errand *errand, GString *script, int64_t bytes) {
    struct sandbox *sandbox = errand->workspace->sandbox;
    g_clear_pointer(&errand->swept, g_ptr_array_unref);
    errand->swept = script_add_sweep(script, errand->workspace);
    g_autofree char *text = g_string_free(script, FALSE);
    struct api_terms terms = terms_of(errand);
    terms.timeout_ms = sandbox->account->settings.timeout_ms + bytes / COPY_BYTES_PER_MS;
    struct guest_script run = {.text = text, .timeout_sec = (terms.timeout_ms + 999) / 1000};
    errand->script = guest_run(sandbox, &run, &terms);
}

void errand_download(struct errand *errand, const char *path, int fd) {
    const struct sandbox *sandbox = errand->workspace->sandbox;
    struct api_terms terms = terms_of(errand);
    errand->transfer = api_download(sandbox->account->api, sandbox->facts->id, path, fd, &terms);
}

void errand_upload(struct errand *errand, const char *path, int fd, int64_t offset, int64_t size) {
    const struct sandbox *sandbox = errand->workspace->sandbox;
    struct api_terms terms = terms_of(errand);
    errand->transfer =
        api_upload(sandbox->account->api, sandbox->facts->id, path, fd, offset, size, &terms);
}

/* An errand that may use the reserve must not wait for one that may not. */
static void promote_obstacles(const struct errand *errand) {
    for (const GList *link = errand->link.prev; link; link = link->prev) {
        struct errand *earlier = link->data;
        if (earlier->plan.reserved || !conflict(earlier, errand))
            continue;
        earlier->plan.reserved = true;
        guest_call_promote(earlier->script);
        api_call_promote(earlier->transfer);
        if (earlier->state_known.list)
            api_call_promote(earlier->workspace->sandbox->refresh);
        promote_obstacles(earlier);
    }
}

struct errand *errand_start(struct workspace *workspace, const struct errand_plan *plan) {
    struct errand *errand = g_new(struct errand, 1);
    *errand = (struct errand){
        .workspace = ws_hold(workspace->root)->workspace,
        .plan = *plan,
        .link.data = errand,
        .state_known.wake = on_state_known,
    };
    for (size_t i = 0; i < CLAIMS_MAX; i++)
        ws_hold(plan->claims[i].node);
    g_queue_push_tail_link(&workspace->errands, &errand->link);
    if (plan->reserved)
        promote_obstacles(errand);
    admit_if_free(errand);
    return errand;
}

void errand_cancel(struct errand *errand) {
    if (!errand)
        return;
    errand->cancelled = true;
    if (errand->script || errand->transfer) {
        guest_call_withdraw(errand->script);
        api_call_cancel(errand->transfer);
        return;
    }
    waiter_leave(&errand->state_known);
    errand->admitted = true;
    timer_start(&errand->timer, 0, check_state, errand);
}

void errands_cancel_all(struct workspace *workspace) {
    for (GList *link = workspace->errands.head; link; link = link->next)
        errand_cancel(link->data);
}

bool errand_was_sent(const struct errand *errand, struct moment *sent) {
    *sent = errand->sent;
    return sent->tick != 0;
}
