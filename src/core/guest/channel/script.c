/* The mount's own scripts, such as the probe, as jobs. An exec may kill the user's processes. */
#include "channel_private.h"
#include "miosafs/base/text.h"

#include <errno.h>

/* As much as the service passes on of an exec's. */
#define OUTPUT_MAX 10000000
#define OWN_TIMEOUT_SEC 10

struct script_job {
    struct sandbox *sandbox;
    struct api_terms terms;
    char *command; /* or a role of miosafs-guest */
    bool is_own;
    int64_t timeout_sec;
    struct guest_job *job;
    GByteArray *outputs[2];
    struct timer timer;
};

static void destroy(struct script_job *script) {
    timer_stop(&script->timer);
    g_byte_array_unref(script->outputs[0]);
    g_byte_array_unref(script->outputs[1]);
    sandbox_unref(script->sandbox);
    g_free(script->command);
    g_free(script);
}

static void finish(struct script_job *script, struct api_result result) {
    if (script->job)
        script->job->ops->close(script->job);
    result.request_id = "";
    result.output = g_bytes_new(script->outputs[0]->data, script->outputs[0]->len);
    result.error_output = g_bytes_new(script->outputs[1]->data, script->outputs[1]->len);
    script->terms.done(script->terms.context, &result);
    api_result_finish(&result);
    destroy(script);
}

static void on_nothing(void *context G_GNUC_UNUSED) {
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    GByteArray *output = ((struct script_job *)context)->outputs[is_stderr];
    g_byte_array_append(output, bytes, (guint)MIN(size, OUTPUT_MAX - output->len));
}

static void on_ended(void *context, const struct guest_end *end) {
    struct script_job *script = context;
    if (!end->never_started || script->is_own) {
        finish(script, (struct api_result){end->fault, .may_have_acted = true, .exit = end->exit});
        return;
    }
    script->job->ops->close(script->job);
    guest_backends(script->sandbox)
        ->plain->exec(script->sandbox, &(struct api_exec){script->command, script->timeout_sec},
                      &script->terms);
    destroy(script);
}

static void on_deadline(void *context) {
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "try again", "the guest did not answer in time");
    finish(context, (struct api_result){&fault, .may_have_acted = true});
}

static void start(void *context) {
    static const struct guest_events events = {on_nothing, on_output, on_nothing,
                                               .ended = on_ended};
    struct script_job *script = context;
    const struct api_terms *terms = &script->terms;
    struct fault fault = {0};
    if (terms->may_send && !terms->may_send(terms->context, &fault)) {
        finish(script, (struct api_result){.fault = &fault});
        return;
    }
    timer_start(&script->timer,
                terms->timeout_ms ? terms->timeout_ms
                                  : script->sandbox->account->settings.timeout_ms,
                on_deadline, script);
    struct job_plan plan = {
        ROLE_SCRIPT,
        .frame.fields = {[START_KIND] = KIND_PIPE,
                         [START_TIMEOUT_SEC] = (uint64_t)script->timeout_sec,
                         [START_IS_OWN] = script->is_own},
        .directory = "/",
        .argv = script->is_own ? (const char *[]){"miosafs-guest", script->command, NULL}
                               : (const char *[]){"/bin/sh", "-c", script->command, NULL},
    };
    struct guest_start owner = {script->sandbox,        NULL,      &events, script,
                                .id = text_random_id(), .name = ""};
    fault_set(&fault, EIO, "try again", "the channel has closed");
    script->job =
        job_start_on_channel(&owner, &plan, script->sandbox->has_open_channel ? NULL : &fault);
}

static void begin(struct sandbox *sandbox, const struct api_exec *exec, bool is_own,
                  const struct api_terms *terms) {
    struct script_job *script = g_new(struct script_job, 1);
    *script = (struct script_job){
        sandbox_ref(sandbox),    *terms,
        g_strdup(exec->command), is_own,
        exec->timeout_sec,       .outputs = {g_byte_array_new(), g_byte_array_new()}};
    timer_start(&script->timer, 0, start, script);
}

struct api_call *script_exec(struct sandbox *sandbox, const struct api_exec *exec,
                             const struct api_terms *terms) {
    begin(sandbox, exec, false, terms);
    return NULL;
}

void channel_ask_guest(struct sandbox *sandbox, const char *role, const struct api_terms *terms) {
    begin(sandbox, &(struct api_exec){role, OWN_TIMEOUT_SEC}, true, terms);
}
