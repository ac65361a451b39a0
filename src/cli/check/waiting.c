/* Blocking wrappers around the calls and jobs that a mount makes. */
#include "check_private.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/plain.h"

#include <errno.h>
#include <uv.h>

#define SCRIPT_TIMEOUT_SEC 60
#define OUTAGE_POLL_MS 100
#define SCRIPT_OUTPUT_MAX (16 * 1024 * 1024)

static void set_flag(void *flag) {
    *(bool *)flag = true;
    uv_stop(uv_default_loop());
}

bool wait_for(struct check *check, const bool *done, int64_t timeout_ms) {
    struct timer timer = {0};
    bool is_overdue = false;
    uv_update_time(uv_default_loop());
    timer_start(&timer, timeout_ms, set_flag, &is_overdue);
    while (!(done && *done) && !is_overdue && (!check->is_interrupted || check->is_uninterruptible))
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    timer_stop(&timer);
    return done && *done;
}

bool wait_out_outage(struct check *check, int timeouts) {
    int64_t end = clock_ms() + timeouts * check->account->settings.timeout_ms;
    struct api_status link;
    while ((link = api_status(check->account->api)).outage && !link.is_abandoned &&
           clock_ms() < end && (!check->is_interrupted || check->is_uninterruptible))
        wait_for(check, NULL, OUTAGE_POLL_MS);
    return !link.outage;
}

static void on_woken(struct waiter *waiter, const struct fault *fault) {
    struct awaited *awaited = CONTAINER_OF(waiter, struct awaited, waiter);
    if (fault)
        awaited->fault = *fault;
    set_flag(&awaited->is_done);
}

struct waiter *awaited_waiter(struct awaited *awaited) {
    *awaited = (struct awaited){.waiter.wake = on_woken};
    return &awaited->waiter;
}

/* The work has its own deadline. */
bool awaited_succeeds(struct check *check, struct awaited *awaited) {
    if (!wait_for(check, &awaited->is_done, G_MAXINT))
        fault_set(&awaited->fault, EINTR, "", "interrupted");
    waiter_leave(&awaited->waiter);
    check->fault = awaited->fault;
    return !check->fault.code;
}

static void on_answered(void *context, struct api_result *result) {
    struct answer *answer = context;
    size_t size = 0;
    const char *output = result->output ? g_bytes_get_data(result->output, &size) : NULL;
    answer->text = g_strndup(output ? output : "", size);
    answer->json = json_loads(answer->text, JSON_DECODE_INT_AS_REAL, NULL);
    answer->has_request_id = *result->request_id;
    answer->result = *result;
    if (result->fault)
        answer->result.fault = memcpy(&answer->fault, result->fault, sizeof answer->fault);
    *result = (struct api_result){0};
    set_flag(&answer->is_done);
}

const struct api_terms *answer_terms(struct answer *answer) {
    answer_finish(answer);
    answer->terms = (struct api_terms){on_answered, answer, .reserved = true};
    return &answer->terms;
}

bool answer_succeeds(struct check *check, struct answer *answer, struct api_call *call) {
    if (!wait_for(check, &answer->is_done, G_MAXINT))
        api_call_cancel(call);
    while (!answer->is_done)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    check->fault = answer->fault;
    return !check->fault.code;
}

void answer_finish(struct answer *answer) {
    api_result_finish(&answer->result);
    g_free(answer->text);
    json_decref(answer->json);
    *answer = (struct answer){0};
}

bool ask_raw(struct check *check, const char *method, const char *path, const char *json) {
    g_autofree char *whole =
        *path == '~' ? g_strconcat("/sandboxes/", check->sandbox->facts->id, path + 1, NULL)
                     : g_strdup(path);
    return ASK(check, api_ask_raw, method, whole, json);
}

bool ask_exec(struct check *check, const char *command) {
    return ASK_SANDBOX(check, api_exec, &(struct api_exec){command, EXEC_SEC});
}

bool refresh_facts(struct check *check) {
    return AWAIT(check, sandbox_refresh, check->sandbox, 0, true);
}

struct script_run {
    GString *output;
    bool has_ended;
    struct fault fault;
};

static void on_nothing(void *context G_GNUC_UNUSED) {
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    GString *output = ((struct script_run *)context)->output;
    if (!is_stderr)
        g_string_append_len(output, bytes, (gssize)MIN(size, SCRIPT_OUTPUT_MAX - output->len));
}

static void on_ended(void *context, const struct guest_end *end) {
    struct script_run *run = context;
    if (end->fault)
        run->fault = *end->fault;
    else if (!end->exit.known || end->exit.code != 0)
        fault_set(&run->fault, EIO, "", "a command did not exit with 0");
    set_flag(&run->has_ended);
}

GString *run_script(struct check *check, bool on_channel, const char *script) {
    static const struct guest_events events = {on_nothing, on_output, on_nothing,
                                               .ended = on_ended};
    struct script_run run = {.output = g_string_new(NULL)};
    struct gate_pass pass = {check->sandbox, .intent = MAY_WAKE};
    g_autoptr(GBytes) text = g_bytes_new_static(script, strlen(script));
    struct guest_start start = {check->sandbox, (char *[]){NULL}, &events,        &run,
                                &pass,          text_random_id(), .name = "check"};
    /* The plain path has no live input, so asking for it rules out the fallback. */
    struct guest_script command = {text, SCRIPT_TIMEOUT_SEC, .has_live_input = on_channel};
    struct guest_job *job =
        on_channel ? guest_start_command(&start, &command) : plain_start_command(&start, &command);
    if (!wait_for(check, &run.has_ended, SCRIPT_TIMEOUT_SEC * 1000))
        fault_set(&run.fault, ETIMEDOUT, "", "a command did not end in time");
    job->ops->close(job);
    check->fault = run.fault;
    if (run.fault.code)
        g_string_free(g_steal_pointer(&run.output), TRUE);
    return run.output;
}
