/* A call's life: its turn in the budget, its attempts, and its deadline. */
#include "exchange.h"

#include <errno.h>
#include <string.h>

#define RETRIES_MAX 3
#define FIRST_RETRY_MS 150
#define LONGEST_RETRY_MS 4000
/* A longer delay fails the call, unless it is patient. */
#define RETRY_HINT_MAX_MS 30000
/* Even a patient call gives up on a service that refuses it for this many windows. */
#define RATE_REFUSALS_MAX 10
/* After an upload's last byte, the service still has to move it into the guest. */
#define SETTLING_BYTES_PER_MS 10000

struct api_call {
    struct api *api;
    struct request request;
    struct api_terms terms;
    GList link;

    struct waiter turn;
    struct exchange *exchange; /* the attempt under way */
    struct timer deadline, doubt;
    struct timer next_step; /* a retry, or an ending that must not come before we return */
    int64_t deadline_at;
    int retries, rate_refusals;
    bool withdrawn, ending;

    struct fault fault; /* of the latest attempt */
    char request_id[80];
    long http_status;
    bool may_have_acted;
};

static void stop_waiting(struct api_call *call) {
    waiter_leave(&call->turn);
    timer_stop(&call->deadline);
    timer_stop(&call->doubt);
    timer_stop(&call->next_step);
}

static void finish(struct api_call *call, struct api_result *result) {
    stop_waiting(call);
    call->ending = true;
    if (call->exchange && call->exchange->sent)
        call->may_have_acted = true;
    exchange_destroy(g_steal_pointer(&call->exchange));
    g_queue_unlink(&call->api->calls, &call->link);

    g_strlcpy(call->fault.request_id, call->request_id, sizeof call->fault.request_id);
    result->request_id = call->request_id;
    result->http_status = call->http_status;
    result->may_have_acted = call->may_have_acted;
    call->terms.done(call->terms.context, result);
    api_result_finish(result);

    struct request *request = &call->request;
    if (request->sink)
        request->sink->destroy(request->sink);
    if (request->secrets)
        g_ptr_array_unref(request->secrets);
    g_free(request->path);
    g_free(request->json);
    g_free(request->idempotency_key);
    g_free(request->upload.path);
    g_free(call);
}

static void fail(void *context) {
    struct api_call *call = context;
    finish(call, &(struct api_result){.fault = &call->fault});
}

static void fail_soon(struct api_call *call) {
    stop_waiting(call);
    call->ending = true;
    if (call->exchange)
        call->exchange->muted = true;
    timer_start(&call->next_step, 0, fail, call);
}

void api_call_cancel(struct api_call *call) {
    if (!call || call->ending)
        return;
    fault_set(&call->fault, ECANCELED, "try again", "the call was cancelled");
    fail_soon(call);
}

void api_call_withdraw(struct api_call *call) {
    if (call && call->exchange && call->exchange->sent)
        call->withdrawn = true;
    else
        api_call_cancel(call);
}

void api_call_promote(struct api_call *call) {
    if (!call || call->terms.reserved)
        return;
    call->terms.reserved = true;
    if (call->turn.list) {
        waiter_leave(&call->turn);
        budget_request(&call->api->budget, true, &call->turn);
    }
}

void api_call_explain_delay(const struct api_call *call, struct fault *fault) {
    if (call->turn.list)
        fault_set_rate_limited(fault);
    else if (!call->exchange && call->fault.code)
        *fault = call->fault;
    else
        fault_set(fault, ETIMEDOUT, "try again, or mount with a longer timeout=",
                  "the service did not answer in time");
    g_strlcpy(fault->request_id, call->request_id, sizeof fault->request_id);
}

static void on_deadline(void *context) {
    struct api_call *call = context;
    const struct exchange *exchange = call->exchange;
    if (exchange && call->request.is_transfer) {
        int64_t allowed = call->terms.timeout_ms;
        if (exchange->uploaded == call->request.upload.size)
            allowed += exchange->uploaded / SETTLING_BYTES_PER_MS;
        int64_t left = exchange->progress_at + allowed - clock_ms();
        if (left > 0) {
            timer_start(&call->deadline, left, on_deadline, call);
            return;
        }
    }
    api_call_explain_delay(call, &call->fault);
    if (exchange)
        call->http_status = exchange->status;
    fail(call);
}

static void start_deadline(struct api_call *call) {
    call->deadline_at = clock_ms() + call->terms.timeout_ms;
    timer_start(&call->deadline, call->terms.timeout_ms, on_deadline, call);
}

static void on_long_silence(void *context) {
    struct api_call *call = context;
    const struct exchange *exchange = call->exchange;
    if (call->api->link.heard_at <= exchange->started_at && !exchange->status && !exchange->moved)
        link_doubt(call->api);
}

static bool is_link_usable(struct api_call *call) {
    const struct link *link = &call->api->link;
    if (link->state != LINK_DOWN || (call->request.is_link_check && !link->abandoned))
        return true;
    call->fault = link->outage;
    return false;
}

static void on_attempt_finished(void *context);

static void on_turn(struct waiter *turn, const struct fault *unused) {
    (void)unused;
    struct api_call *call = CONTAINER_OF(turn, struct api_call, turn);
    const struct api_terms *terms = &call->terms;
    if (!is_link_usable(call) ||
        (terms->may_send && !terms->may_send(terms->context, &call->fault))) {
        budget_refund(&call->api->budget);
        fail_soon(call);
        return;
    }
    if (!timer_is_running(&call->deadline))
        start_deadline(call);
    if (!call->request.is_link_check)
        timer_start(&call->doubt, MIN(terms->timeout_ms, call->api->config.timeout_ms) / 3,
                    on_long_silence, call);
    call->exchange = exchange_start(call->api, &call->request, on_attempt_finished, call);
}

static void attempt(void *context) {
    struct api_call *call = context;
    if (!is_link_usable(call)) {
        fail_soon(call);
        return;
    }
    budget_request(&call->api->budget, call->terms.reserved, &call->turn);
    if (call->turn.list && call->terms.patient)
        timer_stop(&call->deadline);
}

static int64_t backoff_ms(int retries, int64_t hint_ms) {
    int32_t ceiling = MIN(FIRST_RETRY_MS << MIN(retries, 8), LONGEST_RETRY_MS);
    int64_t jittered_ms = g_random_int_range(ceiling / 2, ceiling + 1);
    return MAX(hint_ms, jittered_ms);
}

static void retry_or_fail(struct api_call *call, bool may_retry, int64_t hint_ms) {
    int64_t delay_ms = backoff_ms(call->retries++, hint_ms);
    if (call->request.is_transfer)
        start_deadline(call);
    bool in_time = hint_ms <= RETRY_HINT_MAX_MS && clock_ms() + delay_ms < call->deadline_at;
    if (may_retry && in_time && !call->withdrawn && !call->request.is_link_check)
        timer_start(&call->next_step, delay_ms, attempt, call);
    else
        fail(call);
}

static bool may_repeat(const struct api_call *call) {
    return call->request.replay == REPLAY_ALWAYS && call->retries < RETRIES_MAX;
}

static void handle_failure(struct api_call *call, const struct exchange *exchange) {
    call->fault = exchange->failure;
    call->may_have_acted |= exchange->sent;
    if (exchange->failed_locally) {
        fail(call);
        return;
    }
    if (!exchange->sent)
        link_lost(call->api, &call->fault);
    else if (!call->request.is_link_check)
        link_doubt(call->api);
    retry_or_fail(call, exchange->sent && may_repeat(call), 0);
}

static void handle_rate_limit(struct api_call *call, int64_t hint_ms) {
    budget_block(&call->api->budget, backoff_ms(call->retries, hint_ms));
    if (call->terms.patient && !call->withdrawn && ++call->rate_refusals < RATE_REFUSALS_MAX) {
        call->retries++;
        attempt(call);
    } else {
        retry_or_fail(call, !call->terms.patient, hint_ms);
    }
}

static struct refusal read_refusal(const struct api_call *call, const struct exchange *exchange) {
    g_autoptr(GPtrArray) secrets = g_ptr_array_new();
    g_ptr_array_add(secrets, exchange->key);
    if (call->request.secrets)
        g_ptr_array_extend(secrets, call->request.secrets, NULL, NULL);
    g_ptr_array_add(secrets, NULL);
    struct refusal refusal = decode_refusal(exchange->status, (const char *)exchange->body->data,
                                            exchange->body->len, (char **)secrets->pdata);
    refusal.retry_after_ms = MAX(refusal.retry_after_ms, exchange->retry_after_ms);
    return refusal;
}

static void handle_refusal(struct api_call *call, const struct exchange *exchange) {
    struct api *api = call->api;
    struct refusal refusal = read_refusal(call, exchange);
    bool is_server_fault = exchange->status >= 500;
    call->fault = refusal.fault;
    call->may_have_acted |= is_server_fault;
    if (is_server_fault && call->request.is_about_account && !call->request.is_link_check)
        link_doubt(api);

    if (refusal.rate_limited) {
        handle_rate_limit(call, refusal.retry_after_ms);
    } else if (exchange->status == 401) {
        g_snprintf(call->fault.cure, sizeof call->fault.cure, "put a valid key in %s",
                   api->config.key_origin);
        api_refresh_key(api, true);
        retry_or_fail(call, strcmp(api->key, exchange->key) != 0, 0);
    } else {
        bool invited = refusal.retryable && call->request.replay != REPLAY_NEVER &&
                       call->retries < RETRIES_MAX;
        retry_or_fail(call, refusal.nothing_ran || invited || (is_server_fault && may_repeat(call)),
                      refusal.retry_after_ms);
    }
}

/* Where any body will do, a captive portal's 200 must still not pass for the work being done. */
static bool is_no_web_page(const char *body, size_t size, struct api_result *result) {
    (void)result;
    size_t at = 0;
    while (at < size && !g_ascii_isgraph(body[at])) /* blank lines, or a BOM */
        at++;
    return at == size || body[at] != '<';
}

static void handle_reply(struct api_call *call, const struct exchange *exchange) {
    const struct request *request = &call->request;
    struct api_result result = {0};
    decode_fn *decode = request->decode ? request->decode : is_no_web_page;
    bool understood = true;
    call->may_have_acted = true;
    if (request->sink)
        understood = request->sink->complete(request->sink, exchange->sunk, &result, &call->fault);
    else if (!decode((const char *)exchange->body->data, exchange->body->len, &result))
        understood = fault_set(&call->fault, EIO, "try again, and check the URL and any proxy",
                               "the service's reply is not the JSON that was expected");

    if (!understood && may_repeat(call)) {
        api_result_finish(&result);
        retry_or_fail(call, true, 0);
        return;
    }
    result.fault = understood ? NULL : &call->fault;
    finish(call, &result);
}

static void on_attempt_finished(void *context) {
    struct api_call *call = context;
    if (call->ending)
        return;
    struct exchange *exchange = g_steal_pointer(&call->exchange);
    timer_stop(&call->doubt);
    call->http_status = exchange->status;
    g_strlcpy(call->request_id, exchange->request_id, sizeof call->request_id);
    if (exchange->failure.code)
        handle_failure(call, exchange);
    else if (exchange->status >= 300)
        handle_refusal(call, exchange);
    else
        handle_reply(call, exchange);
    exchange_destroy(exchange);
}

struct api_call *call_start(struct api *api, const struct request *request,
                            const struct api_terms *terms) {
    struct api_call *call = g_new(struct api_call, 1);
    *call = (struct api_call){
        .api = api,
        .request = *request,
        .terms = *terms,
        .link.data = call,
        .turn.wake = on_turn,
    };
    if (!call->terms.timeout_ms)
        call->terms.timeout_ms = api->config.timeout_ms;
    g_queue_push_tail_link(&api->calls, &call->link);
    start_deadline(call);
    attempt(call);
    return call;
}
