/* A command's `result`: how it stands and the end of its output, in one read that always ends. */
#include "miosafs/base/text.h"
#include "miosafs/core/exec/command.h"
#include "miosafs/core/vt/tail.h"

struct result_wait {
    struct run *run;
    struct waiter changed;
    struct timer deadline;
    struct waitlist done;
};

GBytes *result_text(const struct run *run) {
    uint64_t end = run->output.log.end;
    g_autoptr(GBytes) recent =
        scrollback_copy(&run->output.log, end - MIN(end, RESULT_OUTPUT_MAX + TAIL_LOOK_BACK));
    size_t size;
    const char *bytes = g_bytes_get_data(recent, &size);
    g_autoptr(GString) tail = g_string_new(NULL);
    size_t cut = tail_append(tail, bytes ? bytes : "", size, RESULT_OUTPUT_MAX);
    GString *out = g_string_new(NULL);
    session_append_outcome(&run->session, out);
    text_append_field(out, "bytes_omitted", "%" G_GUINT64_FORMAT, end - size + cut);
    g_string_append_c(out, '\n');
    return g_string_free_to_bytes(g_string_append(out, tail->str));
}

static void destroy(struct waitlist *done) {
    struct result_wait *wait = CONTAINER_OF(done, struct result_wait, done);
    waiter_leave(&wait->changed);
    timer_stop(&wait->deadline);
    run_unref(wait->run);
    g_free(wait);
}

static void answer(void *context) {
    struct result_wait *wait = context;
    g_autoptr(GBytes) text = result_text(wait->run);
    waiter_leave(&wait->changed);
    waitlist_give(&wait->done, text);
    destroy(&wait->done);
}

static void on_changed(struct waiter *changed, const struct fault *unused G_GNUC_UNUSED) {
    struct result_wait *wait = CONTAINER_OF(changed, struct result_wait, changed);
    if (session_has_ended(&wait->run->session))
        answer(wait);
    else
        waitlist_add(&wait->run->session.changed, changed);
}

bool result_is_pending(const struct command *command) {
    const struct session *session = &command_run(command)->session;
    return !session_has_ended(session) &&
           (session->state != SESSION_UNSTARTED || command_draft_will_run(command));
}

void result_read(struct command *command, bool waits, struct bytes_waiter *waiter) {
    struct result_wait *wait = g_new(struct result_wait, 1);
    *wait = (struct result_wait){
        .run = run_ref(command_run(command)),
        .changed.wake = on_changed,
        .done.deserted = destroy,
    };
    waitlist_add(&wait->done, &waiter->waiter);
    if (waits && result_is_pending(command)) {
        timer_start(&wait->deadline, command->deadline_ms, answer, wait);
        on_changed(&wait->changed, NULL);
    } else {
        answer(wait);
    }
}
