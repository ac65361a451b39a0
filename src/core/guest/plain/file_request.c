/*
 * One request of the service for a call: a script or a transfer. It waits for proof that the
 * sandbox is running, and then for the rate budget.
 */
#include "file_call.h"
#include "miosafs/core/guest/plain/dir_listing.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define COPY_BYTES_PER_MS 10000
#define STEP_MS 10
/* What the service passes on of a command's output. */
#define OUTPUT_MAX 10000000
#define ASK_AGAIN_MS 200
/* As for one call: after a broken attempt, and after one that was turned away. */
#define RETRIES_MAX 3
#define REFUSALS_MAX 10

static GPtrArray *decode(const char *output, size_t size) {
    const char *start = size ? memmem(output, size, OUTPUT_MARK, strlen(OUTPUT_MARK)) : NULL;
    if (!start)
        return NULL;
    start += strlen(OUTPUT_MARK);
    size -= (size_t)(start - output);
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new((guint)(size / 4 * 3 + 3));
    size_t decoded = g_base64_decode_step(start, size, bytes->data, &(int){0}, &(guint){0});
    return dir_listing_parse((const char *)bytes->data, decoded);
}

static GPtrArray *read_listings(const struct api_result *reply, struct fault *fault) {
    size_t size = 0, said_size = 0;
    const char *output = reply->output ? g_bytes_get_data(reply->output, &size) : NULL;
    const char *said =
        reply->error_output ? g_bytes_get_data(reply->error_output, &said_size) : NULL;
    GPtrArray *listings = reply->exit.code == 0 ? decode(output, size) : NULL;
    if (listings && !reply->exit.timed_out)
        return listings;
    g_clear_pointer(&listings, g_ptr_array_unref);
    dir_listing_explain_failure(said, said_size, fault);
    if (reply->exit.timed_out)
        fault_set(fault, ETIMEDOUT,
                  "try again, or mount with a longer timeout=", "the guest did not finish in time");
    else if (size >= OUTPUT_MAX || reply->was_cut_short)
        *fault = file_listing_too_large;
    /* Even a good listing complains of the patterns that matched nothing. */
    else if (reply->exit.code == 0 && (said_size == 0 || fault->code == ENOENT))
        fault_set(fault, EIO, "try again", "the guest's answer is cut short or makes no sense");
    g_strlcpy(fault->request_id, reply->request_id, sizeof fault->request_id);
    return NULL;
}

static void enter_gate(void *context);

static void conclude(struct plain_call *own, const struct fault *fault) {
    assert(own->state == PLAIN_REQUESTING && !own->request.script && !own->request.transfer);
    g_clear_pointer(&own->request.text, g_free);
    own->state = PLAIN_AT_WORK;
    own->next(own, fault);
}

static bool may_send(void *context, struct fault *fault) {
    struct plain_request *request = &((struct plain_call *)context)->request;
    request->failure = *fault;
    request->is_held_back = !gate_is_still_open(&request->pass, fault);
    request->sent = (struct moment){++request->pass.sandbox->account->ticks, clock_ms()};
    return !request->is_held_back;
}

/* Each pass of the gate begins a new API call, with a new count of retries, so they count here. */
static bool may_try_again(struct plain_request *request, const struct api_result *reply) {
    if (!request->failure.code)
        return true;
    if (reply->http_status != 409)
        return ++request->failures <= (request->may_have_acted ? RETRIES_MAX : REFUSALS_MAX);
    if (!request->busy_since)
        request->busy_since = clock_ms();
    return clock_ms() - request->busy_since < request->pass.sandbox->account->settings.timeout_ms;
}

static void note_answered(struct plain_call *own) {
    struct plain_files *files = own->files;
    if (own->request.sent.tick > files->answered.tick)
        files->answered = own->request.sent;
    if (own->request.discard)
        g_ptr_array_remove(files->abandoned, own->request.discard);
}

static void on_reply(void *context, struct api_result *reply) {
    struct plain_call *own = context;
    struct plain_request *request = &own->request;
    struct fault fault = reply->fault ? *reply->fault : (struct fault){0};
    bool is_script = request->kind == REQUEST_SCRIPT;
    request->script = NULL;
    request->transfer = NULL;
    request->may_have_acted |= reply->may_have_acted;
    if (request->is_held_back) {
        if (may_try_again(request, reply))
            enter_gate(own);
        else
            conclude(own, &request->failure);
        return;
    }
    if (reply->fault)
        gate_reenter(&request->pass, reply->fault);
    else
        note_answered(own);
    bool failed = reply->fault != NULL;
    if (is_script && (!reply->fault || reply->was_cut_short)) {
        g_clear_pointer(&own->listings, g_ptr_array_unref);
        own->listings = read_listings(reply, &fault);
        failed = !own->listings;
    }
    /* Only a script's own complaint shows that it has changed nothing. */
    if (failed && is_script && plain_call_changes(own) && reply->may_have_acted &&
        reply->exit.code == 0)
        fault_doubt_outcome(&fault);
    conclude(own, failed ? &fault : NULL);
}

static void send_script(struct plain_call *own, struct api_terms terms) {
    struct plain_request *request = &own->request;
    struct sandbox *sandbox = own->call->sandbox;
    const GPtrArray *abandoned = own->files->abandoned;
    const struct file_batch *batch = own->batch;
    request->discard = abandoned->len ? abandoned->pdata[0] : NULL;
    g_autofree char *text =
        request->discard
            ? g_strdup_printf("rm -f " GUEST_ROOT "/%s 2>/dev/null\n%s",
                              plain_staged_name(own->files, request->discard).text, request->text)
            : g_strdup(request->text);
    terms.timeout_ms =
        sandbox->account->settings.timeout_ms +
        (batch         ? file_batch_size(batch) / COPY_BYTES_PER_MS + batch->steps->len * STEP_MS
         : own->staged ? MIN(own->stat.size, API_FILE_MAX) / COPY_BYTES_PER_MS
                       : 0);
    int64_t limit_sec = exec_timeout_sec(sandbox, (terms.timeout_ms + 999) / 1000, 0);
    request->script =
        exec_run(sandbox, &(struct exec_script){text, .timeout_sec = limit_sec}, &terms);
}

static void send_request(struct plain_call *own) {
    struct plain_request *request = &own->request;
    const struct sandbox *sandbox = own->call->sandbox;
    struct api *api = sandbox->account->api;
    struct api_terms terms = {on_reply, own, .reserved = own->call->reserved,
                              .waits_for_budget = true, .may_send = may_send};
    file_call_trace(own->call, (const char *[]){"script", "download", "upload"}[request->kind]);
    if (request->kind == REQUEST_DOWNLOAD)
        request->transfer =
            api_download(api, sandbox->facts->id, request->text, own->spool, &terms);
    else if (request->kind == REQUEST_UPLOAD)
        request->transfer = api_upload(api, sandbox->facts->id, request->text, own->batch->spool, 0,
                                       file_batch_size(own->batch), &terms);
    else
        send_script(own, terms);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct plain_call *own = CONTAINER_OF(pass, struct plain_call, request.pass);
    if (fault && fault->code == EBUSY && api_status(pass->sandbox->account->api).only_reserve_left)
        timer_start(&own->timer, ASK_AGAIN_MS, enter_gate, own);
    else if (fault)
        conclude(own, fault);
    else
        send_request(own);
}

static void enter_gate(void *context) {
    struct plain_call *own = context;
    bool has_stopped = own->call->sandbox->account->state == ACCOUNT_STOPPED;
    struct fault fault;
    fault_set(&fault, ECANCELED, "try again", "%s",
              has_stopped ? "the mount is ending" : "the call was cancelled");
    own->request.is_held_back = false;
    own->request.pass.reserved = own->call->reserved;
    if (own->is_cancelled || has_stopped)
        conclude(own, &fault);
    else
        gate_enter(&own->request.pass);
}

void plain_request_begin(struct plain_call *own) {
    own->state = PLAIN_REQUESTING;
    timer_start(&own->timer, 0, enter_gate, own);
}

void plain_request(struct plain_call *own, enum plain_request_kind kind, char *text,
                   plain_step *next) {
    assert(own->state == PLAIN_AT_WORK && !own->request.text);
    own->request =
        (struct plain_request){kind, text,
                               .pass = {own->call->sandbox, MUST_NOT_WAKE,
                                        .answered = &own->files->answered, .done = on_gate_passed}};
    own->next = next;
    own->state = PLAIN_AWAITING_TURN;
    plain_schedule(own->files);
}

void plain_request_cancel(struct plain_call *own) {
    struct plain_request *request = &own->request;
    exec_call_withdraw(request->script);
    api_call_cancel(request->transfer);
    if (request->script || request->transfer)
        return;
    waiter_leave(&request->pass.waiter);
    plain_request_begin(own);
}

void plain_request_promote(struct plain_call *own) {
    exec_call_promote(own->request.script);
    api_call_promote(own->request.transfer);
    if (own->request.pass.waiter.list)
        sandbox_promote_refresh(own->call->sandbox);
}
