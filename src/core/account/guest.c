#include "miosafs/core/guest.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The SOMA runtime refuses a longer command, and so may any that we do not know. */
#define SHORT_COMMAND_MAX 4096
#define LONG_COMMAND_MAX (80 * 1024)

struct guest_call {
    struct sandbox *sandbox;
    struct guest_script script;
    struct api_terms terms;
    struct api_call *call;
    char *uploaded_path;
    int upload_fd;
    bool abandoned;
    struct timer failure_timer;
    struct fault failure;
};

size_t guest_inline_max(const struct sandbox *sandbox) {
    const char *runtime = sandbox->facts->runtime;
    bool takes_long = g_strcmp0(runtime, "firecracker") == 0 || g_strcmp0(runtime, "local") == 0;
    return takes_long ? LONG_COMMAND_MAX : SHORT_COMMAND_MAX;
}

char *guest_encode_script(const char *text) {
    if (g_utf8_validate(text, -1, NULL))
        return g_strdup(text);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    return g_strdup_printf("s=$(printf %%s %s | base64 -d) || exit; eval \"$s\"", encoded);
}

static void on_done(void *context, struct api_result *result) {
    struct guest_call *call = context;
    call->call = NULL;
    call->terms.done(call->terms.context, result);
    sandbox_unref(call->sandbox);
    g_free(call->uploaded_path);
    g_free(call);
}

static void fail_unsent(void *context) {
    struct guest_call *call = context;
    on_done(call, &(struct api_result){.fault = &call->failure, .request_id = ""});
}

static void on_output(void *context, bool is_stderr, const char *text, size_t size) {
    const struct guest_call *call = context;
    call->script.output(call->terms.context, is_stderr, text, size);
}

static bool may_send(void *context, struct fault *fault) {
    const struct api_terms *terms = &((struct guest_call *)context)->terms;
    return !terms->may_send || terms->may_send(terms->context, fault);
}

static struct api_terms own_terms(struct guest_call *call,
                                  void (*done)(void *, struct api_result *)) {
    struct api_terms terms = call->terms;
    terms.done = done;
    terms.context = call;
    terms.may_send = may_send;
    return terms;
}

static void execute(struct guest_call *call, const char *command) {
    struct api *api = call->sandbox->account->api;
    const char *id = call->sandbox->facts->id;
    struct api_exec exec = {command, call->script.timeout_sec};
    struct api_terms terms = own_terms(call, on_done);
    call->call = call->script.output ? api_exec_stream(api, id, &exec, on_output, &terms)
                                     : api_exec(api, id, &exec, &terms);
}

static void on_uploaded(void *context, struct api_result *result) {
    struct guest_call *call = context;
    close(call->upload_fd);
    call->upload_fd = -1;
    if (result->fault)
        call->failure = *result->fault;
    if (result->fault || call->abandoned) {
        fail_unsent(call);
        return;
    }
    g_autofree char *command = g_strconcat("sh ", call->uploaded_path, NULL);
    execute(call, command);
}

static void upload(struct guest_call *call, const char *text) {
    g_autofree char *token = text_random_token();
    g_autofree char *content = g_strconcat("rm -f \"$0\" 2>/dev/null\n", text, NULL);
    size_t size = strlen(content);
    int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd < 0 || !disk_write(fd, content, size, 0)) {
        fault_set(&call->failure, errno, "close some files", "holding a script for upload: %s",
                  g_strerror(errno));
        if (fd >= 0)
            close(fd);
        timer_start(&call->failure_timer, 0, fail_unsent, call);
        return;
    }
    struct api_terms terms = own_terms(call, on_uploaded);
    terms.timeout_ms = 0;
    call->upload_fd = fd;
    call->uploaded_path = g_strdup_printf("/tmp/.miosafs-%s.sh", token);
    call->call = api_upload(call->sandbox->account->api, call->sandbox->facts->id,
                            call->uploaded_path, fd, 0, (int64_t)size, &terms);
}

struct guest_call *guest_run(struct sandbox *sandbox, const struct guest_script *script,
                             const struct api_terms *terms) {
    struct guest_call *call = g_new(struct guest_call, 1);
    *call = (struct guest_call){
        .sandbox = sandbox_ref(sandbox),
        .script = {.timeout_sec = script->timeout_sec, .output = script->output},
        .terms = *terms,
        .upload_fd = -1,
    };
    fault_set(&call->failure, ECANCELED, "try again", "the call was cancelled");
    g_autofree char *command = guest_encode_script(script->text);
    if (strlen(command) <= guest_inline_max(sandbox))
        execute(call, command);
    else
        upload(call, script->text);
    return call;
}

void guest_call_cancel(struct guest_call *call) {
    if (!call)
        return;
    call->abandoned = true;
    api_call_cancel(call->call);
}

void guest_call_withdraw(struct guest_call *call) {
    if (!call)
        return;
    call->abandoned = true;
    api_call_withdraw(call->call);
}

void guest_call_promote(struct guest_call *call) {
    if (!call)
        return;
    call->terms.reserved = true;
    api_call_promote(call->call);
}

bool guest_call_is_uploading(const struct guest_call *call) {
    return call->upload_fd >= 0;
}

void guest_call_explain_delay(const struct guest_call *call, struct fault *fault) {
    if (call->call)
        api_call_explain_delay(call->call, fault);
    else
        *fault = call->failure;
}
