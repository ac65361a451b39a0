#include "call.h"

#include <errno.h>
#include <string.h>

/* The script limits its own waits. This is for a guest that does not run it, or is paused. */
#define TIMEOUT_SEC (BROWSER_BATCH_SEC + BROWSER_DIALOG_SEC + 6)
#define PIECE (1024 * 1024)

static void on_peeked(struct waiter *waiter G_GNUC_UNUSED,
                      const struct fault *fault G_GNUC_UNUSED) {
}

static void drain(struct browser_call *call, bool is_stderr, size_t limit) {
    struct run_output *output = &call->run->output;
    GString *out = call->outputs[is_stderr];
    while (run_output_unread(output, is_stderr, 0) > 0) {
        struct bytes_waiter peeked = {.waiter.wake = on_peeked};
        run_output_peek(output, is_stderr, 0, PIECE, &peeked);
        g_autoptr(GBytes) piece = peeked.bytes;
        size_t size = g_bytes_get_size(piece);
        g_string_append_len(out, g_bytes_get_data(piece, NULL),
                            (gssize)MIN(size, limit - out->len));
        run_output_advance(output, is_stderr, size);
    }
}

static bool has_too_much(const struct browser_call *call) {
    return call->run->output.log.end > BROWSER_REPLY_MAX;
}

static void end(void *context) {
    struct browser_call *call = context;
    const struct session *session = &call->run->session;
    struct fault fault = {0};
    call->may_have_run = session->state != SESSION_FAILED;
    if (has_too_much(call)) {
        fault_set(&fault, EFBIG, "ask for a part with eval; `close` empties the console",
                  "the browser's reply has over %d MiB", BROWSER_REPLY_MAX >> 20);
    } else if (session->reason) {
        fault = *session->reason;
        if (session->state == SESSION_EXITED) /* Its cure speaks of a command's ctl. */
            fault_set(&fault, fault.code == ETIMEDOUT ? ETIMEDOUT : EIO, "try again",
                      "agent-browser was ended: %s", session->reason->cause);
        else if (session->state == SESSION_LOST)
            fault.code = EIO;
    }
    call->done(call, fault.code ? &fault : NULL);
}

static void on_news(struct waiter *news, const struct fault *unused G_GNUC_UNUSED) {
    struct browser_call *call = CONTAINER_OF(news, struct browser_call, news);
    drain(call, false, BROWSER_REPLY_MAX);
    drain(call, true, CALL_ERROR_OUTPUT_MAX);
    if (has_too_much(call) || session_has_ended(&call->run->session))
        timer_start(&call->ending, 0, end, call);
    else
        waitlist_add(&call->run->session.news, news);
}

void browser_call_start(struct browser_call *call, struct sandbox *sandbox,
                        const struct browser_batch *batch) {
    g_autofree char *input = NULL;
    g_autoptr(GBytes) script = browser_batch_script(batch, &input);
    struct run *run = run_create(sandbox, "browser");
    *call = (struct browser_call){
        call->done, {g_string_new(NULL), g_string_new(NULL)}, .run = run, .news.wake = on_news};
    run->session.is_own = true;
    run->output.is_pipe = true;
    if (input) {
        run_input_open(&run->input);
        run_input_write(&run->input, input, strlen(input), &(struct fault){0}); /* or it fails */
        run_input_close(&run->input);
    }
    waitlist_add(&run->session.news, &call->news);
    run_start(run, script, TIMEOUT_SEC + (batch->starts_browser ? BROWSER_BATCH_SEC : 0),
              batch->starts_browser ? MAY_WAKE : MUST_NOT_WAKE);
}

void browser_call_finish(struct browser_call *call) {
    if (!call->run)
        return;
    waiter_leave(&call->news);
    timer_stop(&call->ending);
    run_abandon(call->run);
    run_unref(g_steal_pointer(&call->run));
    g_string_free(call->outputs[0], TRUE);
    g_string_free(call->outputs[1], TRUE);
}
