#include "miosafs/core/guest/plain/exec.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/spool.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/guest.h"
#include "miosafs/core/guest/plain/wrapper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Every runtime allows a timeout of this length. */
#define SHORT_TIMEOUT_MAX_S 3600

struct exec_call {
    struct sandbox *sandbox;
    struct exec_script script;
    struct api_terms terms;
    struct api_call *call;
    char *text, *input_token; /* `text` is NULL once it has been sent or uploaded */
    char *uploaded_path;
    struct remote *uploads[2], **upload; /* until the script has started, and so removed them */
    struct waiter input_flushed;
    int upload_fd;
    bool abandoned;
    struct timer failure_timer;
    struct fault failure;
};

int64_t exec_timeout_sec(const struct sandbox *sandbox, int64_t wanted_sec, int64_t extra_sec) {
    return MIN(wanted_sec + extra_sec, wanted_sec <= SHORT_TIMEOUT_MAX_S
                                           ? SHORT_TIMEOUT_MAX_S
                                           : sandbox_runtime(sandbox)->exec_timeout_max_sec);
}

char *exec_encode_script(const char *text) {
    if (g_utf8_validate(text, -1, NULL))
        return g_strdup(text);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    return g_strdup_printf("s=$(printf %%s %s | base64 -d) || exit; eval \"$s\"", encoded);
}

static void on_done(void *context, struct api_result *result) {
    struct exec_call *call = context;
    call->call = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(call->uploads); i++) {
        if (result->fault)
            remote_clean_up(call->uploads[i], NULL);
        else
            remote_forget(call->uploads[i]);
    }
    call->terms.done(call->terms.context, result);
    sandbox_unref(call->sandbox);
    g_free(call->uploaded_path);
    g_free(call->text);
    g_free(call->input_token);
    g_free(call);
}

static void fail_unsent(void *context) {
    struct exec_call *call = context;
    on_done(call, &(struct api_result){.fault = &call->failure, .request_id = ""});
}

static void on_output(void *context, bool is_stderr, const char *text, size_t size) {
    struct exec_call *call = context;
    for (size_t i = 0; i < G_N_ELEMENTS(call->uploads); i++)
        remote_forget(g_steal_pointer(&call->uploads[i]));
    call->script.output(call->terms.context, is_stderr, text, size);
}

static bool may_send(void *context, struct fault *fault) {
    const struct api_terms *terms = &((struct exec_call *)context)->terms;
    return !terms->may_send || terms->may_send(terms->context, fault);
}

static struct api_terms own_terms(struct exec_call *call,
                                  void (*done)(void *, struct api_result *)) {
    struct api_terms terms = call->terms;
    terms.done = done;
    terms.context = call;
    terms.may_send = may_send;
    return terms;
}

static void execute(struct exec_call *call, const char *command) {
    struct api *api = call->sandbox->account->api;
    const char *id = call->sandbox->facts->id;
    struct api_exec exec = {command, call->script.timeout_sec};
    struct api_terms terms = own_terms(call, on_done);
    if (call->script.output)
        call->call = api_exec_stream(api, id, &exec, on_output, &terms);
    else if (sandbox_runtime(call->sandbox)->exec_kills_processes)
        call->call = guest_exec(call->sandbox, &exec, &terms);
    else /* an exec is harmless there, and runs as the user who owns the uploads */
        call->call = api_exec(api, id, &exec, &terms);
}

static void send_script(struct exec_call *call);

static bool lacked_room(const struct fault *fault) {
    return fault->code == ENOSPC || strcasestr(fault->cause, "no space") ||
           strcasestr(fault->cause, "read-only");
}

static void on_uploaded(void *context, struct api_result *result) {
    struct exec_call *call = context;
    call->call = NULL;
    disk_close(call->upload_fd);
    call->upload_fd = -1;
    account_release(call->sandbox->account);
    if (result->fault)
        call->failure = *result->fault;
    if (result->fault && lacked_room(result->fault)) /* a part may be there, to be removed */
        g_strlcpy(call->failure.cure,
                  "input and long scripts need room in the guest's /tmp: make some with a short "
                  "command that has no input",
                  sizeof call->failure.cure);
    else if (result->fault && !result->may_have_acted)
        remote_forget(g_steal_pointer(call->upload));
    else if (result->fault && !result->http_status)
        (*call->upload)->bar_sec =
            result->fault->code == EIO ? BROKEN_REQUEST_S : STALLED_REQUEST_S;
    if (result->fault || call->abandoned) {
        fail_unsent(call);
        return;
    }
    g_autofree char *command = g_strconcat("sh ", call->uploaded_path, NULL);
    if (call->text)
        send_script(call);
    else
        execute(call, command);
}

/* Takes `fd`. If that is negative, errno says why. */
static void upload(struct exec_call *call, const char *token, int fd, int64_t size) {
    if (fd < 0) {
        fault_set(&call->failure, errno, "close some files", "holding a file for upload: %s",
                  g_strerror(errno));
        timer_start(&call->failure_timer, 0, fail_unsent, call);
        return;
    }
    struct api_terms terms = own_terms(call, on_uploaded);
    terms.timeout_ms = 0;
    account_hold(call->sandbox->account);
    call->upload_fd = fd;
    g_free(call->uploaded_path);
    call->uploaded_path = wrapper_upload_path(token);
    call->upload = &call->uploads[call->uploads[0] != NULL];
    *call->upload = remote_announce(call->sandbox, REMOTE_COMMAND, token);
    call->call = api_upload(call->sandbox->account->api, call->sandbox->facts->id,
                            call->uploaded_path, fd, 0, size, &terms);
}

static void send_script(struct exec_call *call) {
    g_autofree char *text = g_steal_pointer(&call->text);
    g_autofree char *command = exec_encode_script(text);
    if (strlen(command) <= sandbox_runtime(call->sandbox)->exec_size_max) {
        execute(call, command);
        return;
    }
    g_autofree char *token = text_random_token();
    g_autofree char *content = g_strconcat("rm -f \"$0\" 2>/dev/null\n", text, NULL);
    int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd >= 0 && !disk_write(fd, content, strlen(content), 0)) {
        close(fd);
        fd = -1;
    }
    upload(call, token, fd, (int64_t)strlen(content));
}

static void on_input_flushed(struct waiter *flushed, const struct fault *fault) {
    struct exec_call *call = CONTAINER_OF(flushed, struct exec_call, input_flushed);
    const struct spool *input = call->script.input;
    if (fault)
        call->failure = *fault;
    else if (spool_size(input) > API_FILE_MAX)
        fault_set(&call->failure, EFBIG, "send it in parts",
                  "without the channel, input has at most 500 MB");
    if (call->failure.code != ECANCELED)
        timer_start(&call->failure_timer, 0, fail_unsent, call);
    else
        upload(call, call->input_token, fcntl(spool_file(input), F_DUPFD_CLOEXEC, 0),
               spool_size(input));
}

struct exec_call *exec_run(struct sandbox *sandbox, const struct exec_script *script,
                           const struct api_terms *terms) {
    struct exec_call *call = g_new(struct exec_call, 1);
    *call = (struct exec_call){
        .sandbox = sandbox_ref(sandbox),
        .script = {NULL, script->timeout_sec, script->output, script->input, NULL},
        .terms = *terms,
        .text = g_strdup(script->text),
        .input_token = g_strdup(script->input_token),
        .input_flushed.wake = on_input_flushed,
        .upload_fd = -1,
    };
    fault_set(&call->failure, ECANCELED, "try again", "the call was cancelled");
    if (script->input)
        spool_flush(script->input, &call->input_flushed);
    else
        send_script(call);
    return call;
}

void exec_call_cancel(struct exec_call *call) {
    if (!call)
        return;
    call->abandoned = true;
    if (call->input_flushed.list)
        timer_start(&call->failure_timer, 0, fail_unsent, call);
    waiter_leave(&call->input_flushed);
    /* Seen through, an upload leaves no doubt about what there is to remove. */
    if (exec_call_is_uploading(call))
        api_call_withdraw(call->call);
    else
        api_call_cancel(call->call);
}

void exec_call_withdraw(struct exec_call *call) {
    if (!call)
        return;
    call->abandoned = true;
    api_call_withdraw(call->call);
}

void exec_call_promote(struct exec_call *call) {
    if (!call)
        return;
    call->terms.reserved = true;
    api_call_promote(call->call);
}

void exec_call_hold(struct exec_call *call, bool held) {
    if (call)
        api_call_hold(call->call, held);
}

bool exec_call_may_have_acted(const struct exec_call *call) {
    return call->call && !exec_call_is_uploading(call) && api_call_may_have_acted(call->call);
}

bool exec_call_is_uploading(const struct exec_call *call) {
    return call->upload_fd >= 0;
}

void exec_call_explain_delay(const struct exec_call *call, struct fault *fault) {
    if (call->call)
        api_call_explain_delay(call->call, fault);
    else
        *fault = call->failure;
}
