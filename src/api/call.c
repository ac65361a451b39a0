/* A call's life: its turn in the budget, its attempts, and its deadline. */
#include "exchange.h"

#include <errno.h>
#include <string.h>

/* After an upload's last byte, the service still has to move it into the guest. */
#define SETTLING_BYTES_PER_MS 10000
/* A connection on which TCP has not had a request acknowledged by then has probably died. */
#define ACKNOWLEDGED_WITHIN_MS 1500

struct api_call {
    struct api *api;
    struct request request;
    struct api_terms terms;
    GList link;

    struct waiter turn;
    struct exchange *exchange; /* the attempt under way */
    struct timer deadline, silence, doubt;
    struct timer next_step; /* a retry, or an ending that must not come before we return */
    struct retry retry;
    int64_t queued_at; /* 0 unless it waits for the budget */
    bool ending;

    struct fault fault; /* of the latest attempt */
    char request_id[80];
    long http_status;
    bool may_have_acted, blames_guest;
};

static void stop_waiting(struct api_call *call) {
    waiter_leave(&call->turn);
    timer_stop(&call->deadline);
    timer_stop(&call->silence);
    timer_stop(&call->doubt);
    timer_stop(&call->next_step);
}

static void finish(struct api_call *call, struct api_result *result) {
    stop_waiting(call);
    call->ending = true;
    call->may_have_acted = api_call_may_have_acted(call);
    exchange_destroy(g_steal_pointer(&call->exchange));
    g_queue_unlink(&call->api->calls, &call->link);

    g_strlcpy(call->fault.request_id, call->request_id, sizeof call->fault.request_id);
    result->request_id = call->request_id;
    result->http_status = call->http_status;
    result->may_have_acted = call->may_have_acted;
    result->blames_guest = call->blames_guest;
    if (result->fault)
        trace("failed call=%u error=%s", call->request.serial, trace_errno(result->fault->code));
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
    if (call->exchange)
        call->http_status = call->exchange->status;
    fail_soon(call);
}

void api_call_withdraw(struct api_call *call) {
    if (call && call->exchange && call->exchange->sent)
        call->retry.withdrawn = true;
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

void api_call_hold(struct api_call *call, bool held) {
    if (call && call->exchange)
        exchange_hold(call->exchange, held);
}

bool api_call_may_have_acted(const struct api_call *call) {
    return call->may_have_acted || (call->exchange && call->exchange->sent);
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
    call->retry.deadline_at = clock_ms() + call->terms.timeout_ms;
    timer_start(&call->deadline, call->terms.timeout_ms, on_deadline, call);
}

static void on_long_silence(void *context) {
    struct api_call *call = context;
    const struct exchange *exchange = call->exchange;
    if (call->api->link.heard_at <= exchange->started_at && !exchange->status && !exchange->moved)
        link_check(call->api);
}

static void attempt(void *context);

static bool awaits_reply(const struct api_call *call) {
    return !call->ending && call->exchange && call->exchange->sent && !call->exchange->status;
}

static void on_doubted(void *context) {
    struct api_call *call = context;
    if (!awaits_reply(call))
        return;
    if (g_str_equal(call->request.method, "GET") && !call->request.sink) {
        trace("retry call=%u error=%s in_ms=0", call->request.serial, trace_errno(ETIMEDOUT));
        timer_stop(&call->silence);
        exchange_destroy(g_steal_pointer(&call->exchange));
        attempt(call);
    } else if (call->terms.doubted) {
        call->terms.doubted(call->terms.context);
    }
}

/* Through a timer, as ending an exchange may give other calls their turn. */
void api_doubt_connections(struct api *api, int64_t silent_since) {
    transport_doubt(api->transport, silent_since);
    for (const GList *link = api->calls.head; link; link = link->next) {
        struct api_call *call = link->data;
        if (awaits_reply(call) && transfer_is_in_doubt(&call->exchange->transfer))
            timer_start(&call->doubt, 0, on_doubted, call);
    }
}

static void check_acknowledged(void *context) {
    const struct api_call *call = context;
    if (awaits_reply(call) && transfer_is_unacknowledged(&call->exchange->transfer))
        api_doubt_connections(call->api, call->exchange->started_at + 1);
}

static bool is_link_usable(struct api_call *call) {
    const struct link *link = &call->api->link;
    if (link->state != LINK_DOWN || (call->request.is_link_check && !link->abandoned))
        return true;
    call->fault = link->outage;
    return false;
}

static void on_attempt_finished(void *context);

static void on_turn(struct waiter *turn, const struct fault *unused G_GNUC_UNUSED) {
    struct api_call *call = CONTAINER_OF(turn, struct api_call, turn);
    const struct api_terms *terms = &call->terms;
    if (call->queued_at)
        trace("waited call=%u ms=%" G_GINT64_FORMAT, call->request.serial,
              clock_ms() - call->queued_at);
    call->queued_at = 0;
    if (!is_link_usable(call) ||
        (terms->may_send && !terms->may_send(terms->context, &call->fault))) {
        budget_refund(&call->api->budget);
        fail_soon(call);
        return;
    }
    if (!timer_is_running(&call->deadline))
        start_deadline(call);
    if (!call->request.is_link_check)
        timer_start(&call->silence, MIN(terms->timeout_ms, call->api->config.timeout_ms) / 3,
                    on_long_silence, call);
    timer_start(&call->doubt, ACKNOWLEDGED_WITHIN_MS, check_acknowledged, call);
    call->blames_guest = false;
    call->exchange = exchange_start(call->api, &call->request, on_attempt_finished, call);
}

static void attempt(void *context) {
    struct api_call *call = context;
    if (!is_link_usable(call)) {
        fail_soon(call);
        return;
    }
    budget_request(&call->api->budget, call->terms.reserved, &call->turn);
    if (!call->turn.list)
        return;
    call->queued_at = clock_ms();
    trace("waiting call=%u for=rate_budget", call->request.serial);
    if (call->terms.waits_for_budget)
        timer_stop(&call->deadline);
}

static void retry_or_fail(struct api_call *call, const struct exchange *exchange,
                          struct attempt ended) {
    struct api *api = call->api;
    ended.started_at = exchange->started_at;
    ended.link_is_down = api->link.state == LINK_DOWN || exchange->is_untrusted;
    if (call->request.is_transfer && exchange->sent)
        start_deadline(call);
    int64_t delay_ms = retry_delay_ms(&call->retry, &ended, clock_ms());
    if (delay_ms >= 0) {
        trace("retry call=%u error=%s in_ms=%" G_GINT64_FORMAT, call->request.serial,
              trace_errno(call->fault.code), delay_ms);
        timer_start(&call->next_step, delay_ms, attempt, call);
        return;
    }
    if (!exchange->sent)
        link_lost(api, &call->fault);
    fail(call);
}

static void handle_failure(struct api_call *call, const struct exchange *exchange) {
    call->fault = exchange->failure;
    call->may_have_acted |= exchange->sent;
    if (exchange->failed_locally) {
        fail(call);
        return;
    }
    if (exchange->sent && !call->request.is_link_check)
        link_check(call->api);
    enum attempt_end unsent = exchange->met_closed_connection ? ATTEMPT_MET_CLOSED : ATTEMPT_UNSENT;
    retry_or_fail(call, exchange,
                  (struct attempt){.end = exchange->sent ? ATTEMPT_IN_DOUBT : unsent});
}

static struct refusal read_refusal(const struct api_call *call, const struct exchange *exchange,
                                   const void *body, size_t size) {
    g_autoptr(GPtrArray) secrets = g_ptr_array_new();
    g_ptr_array_add(secrets, exchange->key);
    if (call->request.secrets)
        g_ptr_array_extend(secrets, call->request.secrets, NULL, NULL);
    g_ptr_array_add(secrets, NULL);
    struct refusal refusal = decode_refusal(exchange->status, *exchange->request_id, body, size,
                                            (char **)secrets->pdata);
    refusal.retry_after_ms = MAX(refusal.retry_after_ms, exchange->retry_after_ms);
    return refusal;
}

/* Where the service has ended an exec itself. */
static bool finish_if_ended(struct api_call *call, const struct refusal *refusal) {
    if (refusal->kind != REFUSAL_TIMED_OUT && refusal->kind != REFUSAL_CUT_SHORT)
        return false;
    bool timed_out = refusal->kind == REFUSAL_TIMED_OUT;
    call->may_have_acted = true;
    finish(call, &(struct api_result){.fault = timed_out ? NULL : &call->fault,
                                      .exit.timed_out = timed_out,
                                      .was_cut_short = !timed_out});
    return true;
}

static void handle_error_event(struct api_call *call, const struct exchange *exchange) {
    struct body_sink *sink = call->request.sink;
    g_autoptr(GBytes) body = g_steal_pointer(&sink->refusal);
    struct refusal refusal =
        read_refusal(call, exchange, g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    bool nothing_ran = refusal.kind == REFUSAL_NOT_NOW && !sink->has_output;
    call->fault = refusal.fault;
    call->may_have_acted |= !nothing_ran;
    if (!finish_if_ended(call, &refusal))
        retry_or_fail(call, exchange,
                      (struct attempt){nothing_ran ? ATTEMPT_NOT_RUN : ATTEMPT_REFUSED,
                                       .hint_ms = refusal.retry_after_ms});
}

static void handle_refusal(struct api_call *call, const struct exchange *exchange) {
    struct api *api = call->api;
    struct refusal refusal =
        read_refusal(call, exchange, exchange->body->data, exchange->body->len);
    bool is_server_fault = exchange->status >= 500;
    if (call->request.takes_empty_404 && exchange->status == 404 && exchange->body->len == 0 &&
        *exchange->request_id)
        refusal.fault.code = ENOENT;
    call->fault = refusal.fault;
    call->may_have_acted |= is_server_fault;
    call->blames_guest = refusal.blames_guest;
    if (call->request.is_exec && finish_if_ended(call, &refusal))
        return;
    if (is_server_fault && call->request.is_about_account)
        link_check(api);

    struct attempt ended = {is_server_fault ? ATTEMPT_IN_DOUBT : ATTEMPT_REFUSED, refusal.retryable,
                            .hint_ms = refusal.retry_after_ms};
    if (refusal.kind == REFUSAL_RATE_LIMITED) {
        ended.end = ATTEMPT_RATE_LIMITED;
        budget_block(&api->budget, retry_backoff_ms(&call->retry, ended.hint_ms));
    } else if (refusal.kind == REFUSAL_NOT_NOW) {
        ended.end = ATTEMPT_NOT_RUN;
    } else if (exchange->status == 401) {
        g_snprintf(call->fault.cure, sizeof call->fault.cure, "put a valid key in %s",
                   api->config.key_origin);
        api_refresh_key(api, true);
        bool is_renewed = strcmp(api->key, exchange->key) != 0;
        ended = (struct attempt){.end = is_renewed ? ATTEMPT_NOT_RUN : ATTEMPT_REFUSED};
    }
    retry_or_fail(call, exchange, ended);
}

static void handle_reply(struct api_call *call, const struct exchange *exchange) {
    const struct request *request = &call->request;
    struct api_result result = {0};
    decode_fn *decode = request->decode ? request->decode : decode_acceptance;
    bool understood = true;
    call->may_have_acted = true;
    if (request->sink)
        understood = request->sink->complete(request->sink, exchange->sunk, &result, &call->fault);
    else if (!decode((const char *)exchange->body->data, exchange->body->len, &result))
        understood =
            fault_set(&call->fault, EIO, "check the URL and any proxy, and run `miosafs check`",
                      "the service's reply is not the JSON that was expected");

    /* A sink has had its chance, and a part of a reply may name something to clean up. */
    if (!understood && !request->sink && request->replay == REPLAY_ALWAYS) {
        api_result_finish(&result);
        retry_or_fail(call, exchange, (struct attempt){.end = ATTEMPT_IN_DOUBT});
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
    timer_stop(&call->silence);
    timer_stop(&call->doubt);
    call->http_status = exchange->status;
    g_strlcpy(call->request_id, exchange->request_id, sizeof call->request_id);
    if (call->request.sink && call->request.sink->refusal)
        handle_error_event(call, exchange);
    else if (exchange->failure.code)
        handle_failure(call, exchange);
    else if (call->request.is_raw)
        finish(call, &(struct api_result){
                         .output = g_bytes_new(exchange->body->data, exchange->body->len)});
    else if (exchange->status >= 300)
        handle_refusal(call, exchange);
    else
        handle_reply(call, exchange);
    exchange_destroy(exchange);
}

struct api_call *api_call_start(struct api *api, const struct request *request,
                                const struct api_terms *terms) {
    struct api_call *call = g_new(struct api_call, 1);
    *call = (struct api_call){
        .api = api,
        .request = *request,
        .terms = *terms,
        .link.data = call,
        .turn.wake = on_turn,
        .retry = {request->replay, terms->waits_for_budget,
                  .is_link_check = request->is_link_check},
    };
    call->request.serial = ++api->last_serial;
    if (!call->terms.timeout_ms)
        call->terms.timeout_ms = api->config.timeout_ms;
    g_queue_push_tail_link(&api->calls, &call->link);
    start_deadline(call);
    attempt(call);
    return call;
}
