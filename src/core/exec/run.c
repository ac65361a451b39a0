#include "miosafs/core/exec/run.h"

#include "miosafs/base/text.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/channel/channel.h"

#include <errno.h>

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_STARTED 125
#define STATUS_KILLED 137
#define STATUS_UNKNOWN (-1)

/* For the sandbox's state after a loss. */
#define EXPLANATION_MS 1000

static struct run *run_of(void *session) {
    return CONTAINER_OF(session, struct run, session);
}

struct run *run_ref(struct run *run) {
    return g_rc_box_acquire(run);
}

static void clear(void *memory) {
    struct run *run = memory;
    run_input_finish(&run->input);
    run_output_finish(&run->output);
    session_finish(&run->session);
    g_bytes_unref(run->script);
    sandbox_unref(run->session.sandbox);
}

void run_unref(struct run *run) {
    if (run)
        g_rc_box_release_full(run, clear);
}

/* Its job has ended, or has been discarded. */
static void end(struct run *run, enum session_state state, int status, const struct fault *reason) {
    struct session *session = &run_ref(run)->session;
    g_autofree struct fault *verdict_reason G_GNUC_UNUSED = g_steal_pointer(&run->verdict_reason);
    run->verdict = 0;
    run_output_stop(&run->output);
    timer_stop(&run->timer);
    waiter_leave(&run->state_known);
    if (reason && reason->code)
        sandbox_report(session->sandbox, session->path, reason);
    session->exit = (struct api_exit){.known = status != STATUS_UNKNOWN, .code = status};
    sandbox_expire_files(session->sandbox);
    session_enter(session, state, reason);
    run_input_stop(&run->input);
    waitlist_wake(&run->killed, state == SESSION_LOST ? reason : NULL);
    run_unref(run);
}

static void end_with_verdict(void *context) {
    struct run *run = context;
    end(run, run->verdict == STATUS_UNKNOWN ? SESSION_LOST : SESSION_EXITED, run->verdict,
        run->verdict_reason);
}

static void pass_verdict(struct run *run, int verdict, const struct fault *reason) {
    run->verdict = verdict;
    run->verdict_reason = g_memdup2(reason, sizeof *reason);
    timer_stop(&run->timer);
}

static void stop(struct run *run, int verdict, const struct fault *reason) {
    if (run->verdict)
        return;
    pass_verdict(run, verdict, reason);
    if (run->session.job) {
        run->session.job->ops->kill(run->session.job);
        return;
    }
    session_discard(&run->session);
    end_with_verdict(run);
}

static struct fault time_is_up(const struct run *run) {
    struct fault reason;
    fault_set(&reason, ETIMEDOUT, "write a longer `timeout SECONDS` to ctl",
              "the command timed out after %" G_GINT64_FORMAT " s", run->timeout_sec);
    return reason;
}

static void on_time_limit(void *context) {
    struct fault reason = time_is_up(context);
    stop(context, STATUS_TIMED_OUT, &reason);
}

static void start_time_limit(struct run *run) {
    if (!run->verdict)
        timer_start(&run->timer, run->sent_at + run->timeout_sec * 1000 - clock_ms(), on_time_limit,
                    run);
}

/* The same limit bounds the wait for a busy sandbox. It begins anew with the script. */
static void on_sent(void *context) {
    struct run *run = run_of(context);
    session_note_sent(&run->session);
    run_input_feed(&run->input);
    if (run->session.state != SESSION_STARTING)
        return;
    run->sent_at = clock_ms();
    if (!timer_is_running(&run->timer))
        start_time_limit(run);
}

void run_note_saving(const struct run *run) {
    if (run->session.keeping.is_kept && !sandbox_is_local(run->session.sandbox))
        changes_note_written(run->session.sandbox, TREE_ROOTFS);
}

static void on_started(void *context) {
    struct run *run = run_of(context);
    run_note_saving(run);
    start_time_limit(run);
    if (run->session.state == SESSION_STARTING)
        session_enter(&run->session, SESSION_RUNNING, NULL);
    run_input_feed(&run->input);
    session_end_attaching(&run->session, NULL);
}

static void on_output_refused(struct session *session, const struct fault *reason) {
    stop(run_of(session), STATUS_KILLED, reason);
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    sandbox_note_output(run_of(context)->session.sandbox);
    run_note_saving(run_of(context));
    run_output_append(&run_of(context)->output, is_stderr, bytes, size);
}

static void on_described(void *context, const struct guest_description *description) {
    struct run *run = run_of(context);
    if (!run->script)
        run->script = g_bytes_new(description->script, description->script_size);
    run->timeout_sec = CLAMP(description->timeout_sec, 1, RUN_TIMEOUT_MAX_S);
    run->sent_at = clock_ms() - description->age_ms;
    run_input_resume(&run->input, description->takes_input);
    session_revive(&run->session, description);
}

static void on_state_known(struct waiter *waiter, const struct fault *fault) {
    struct run *run = CONTAINER_OF(waiter, struct run, state_known);
    if (!fault && !sandbox_is_running(run->session.sandbox, &(struct fault){0}))
        sandbox_explain_end(run->session.sandbox, clock_ms() - run->sent_at, run->verdict_reason);
    end_with_verdict(run);
}

/* When a sandbox's time is up, the service only breaks the connection. */
static void lose(struct run *run, const struct fault *reason) {
    run_output_stop(&run->output);
    pass_verdict(run, STATUS_UNKNOWN, reason);
    timer_start(&run->timer, EXPLANATION_MS, end_with_verdict, run);
    run->state_known.wake = on_state_known;
    sandbox_refresh(run->session.sandbox, 0, true, &run->state_known);
}

/* Behind a broken channel it may have ended by itself, and in time. */
static void on_ended_by_us(struct run *run, const struct guest_end *how, bool was_on_channel) {
    if (how->never_started && run->verdict == STATUS_TIMED_OUT)
        end(run, SESSION_FAILED, STATUS_NOT_STARTED, how->fault);
    else if (how->fault && !how->never_started && !how->exit.timed_out && !how->exit.known &&
             (run->verdict == STATUS_KILLED || was_on_channel))
        end(run, SESSION_LOST, STATUS_UNKNOWN, how->fault);
    else if (how->exit.known && how->exit.code != STATUS_KILLED && !run->output.is_refused)
        end(run, SESSION_EXITED, how->exit.code, NULL); /* by itself, just before the kill */
    else
        end_with_verdict(run);
}

static void fail(struct session *session, const struct fault *fault) {
    end(run_of(session), SESSION_FAILED, STATUS_NOT_STARTED, fault);
}

static void on_ended(void *context, const struct guest_end *how) {
    struct run *run = run_of(context);
    struct fault timeout = time_is_up(run);
    bool was_on_channel = channel_job_status(run->session.job).is_on_channel;
    run_note_saving(run);
    if (how->never_started)
        timer_stop(&run->timer);
    else if (how->fault) /* before the clean-up, which would wake a sandbox that has just stopped */
        sandbox_distrust_facts(run->session.sandbox);
    if (!session_take_end(&run->session, how, !run->verdict))
        return;
    if (how->fate == FATE_DETACHED || how->fate == FATE_TAKEN)
        end(run, SESSION_LOST, STATUS_UNKNOWN, how->fault);
    else if (how->fate == FATE_DAMAGED && !(run->verdict && how->exit.known))
        end(run, SESSION_LOST,
            how->exit.known       ? how->exit.code
            : how->exit.timed_out ? STATUS_TIMED_OUT
                                  : STATUS_UNKNOWN,
            how->fault);
    else if (run->verdict)
        on_ended_by_us(run, how, was_on_channel);
    else if (how->never_started)
        fail(&run->session, how->fault);
    else if (how->exit.timed_out)
        end(run, SESSION_EXITED, STATUS_TIMED_OUT, how->fault ? how->fault : &timeout);
    else if (how->fault && !how->exit.known)
        lose(run, how->fault);
    else
        end(run, SESSION_EXITED, how->exit.code, how->fault);
}

static void launch(struct session *session, const struct guest_start *start) {
    struct run *run = run_of(session);
    struct guest_script script = {run->script, run->timeout_sec, .is_pipe = run->output.is_pipe};
    struct fault fault;
    if (!run_input_prepare(&run->input, &script, &fault)) {
        session_discard(session);
        fail(session, &fault);
        return;
    }
    session->job = guest_start_command(start, &script);
    run_input_feed(&run->input);
}

struct run *run_create(struct sandbox *sandbox, const char *name) {
    static const struct session_kind kind = {
        false, {on_started, on_output, on_sent, on_ended, .described = on_described}, launch, fail};
    struct run *run = g_rc_box_new0(struct run);
    session_init(&run->session, &kind, sandbox_ref(sandbox), name);
    run->input.session = &run->session;
    run_output_init(&run->output, &run->session, on_output_refused);
    return run;
}

void run_start(struct run *run, GBytes *script, int64_t timeout_sec, enum intent intent) {
    run->script = g_bytes_ref(script);
    run->timeout_sec = timeout_sec;
    session_start(&run->session, intent);
}

bool run_limit_time(struct run *run, int64_t timeout_sec) {
    if (!session_is_under_way(&run->session) || run->verdict)
        return true;
    struct guest_job *job = run->session.job;
    if (job && timeout_sec > run->timeout_sec)
        return false;
    run->timeout_sec = timeout_sec;
    if (channel_job_status(job).is_on_channel)
        channel_job_limit_time(job, timeout_sec);
    if (timer_is_running(&run->timer))
        start_time_limit(run);
    return true;
}

void run_kill(struct run *run, struct waiter *waiter) {
    if (!session_is_under_way(&run->session)) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct fault reason;
    fault_set(&reason, 0, "", "the command was killed");
    waitlist_add(&run->killed, waiter);
    stop(run, STATUS_KILLED, &reason);
}

void run_signal(struct run *run, int number, struct waiter *waiter) {
    struct guest_job *job = run->session.job;
    if (job && run->session.state == SESSION_RUNNING)
        job->ops->signal(job, number, waiter);
    else
        waiter->wake(waiter, run->session.state == SESSION_LOST ? run->session.reason : NULL);
}

void run_abandon(struct run *run) {
    struct fault reason;
    fault_set(&reason, 0, "", "the command was removed");
    session_discard(&run->session);
    if (session_is_under_way(&run->session))
        end(run, SESSION_CLOSED, STATUS_KILLED, &reason);
    else if (!session_has_ended(&run->session))
        end(run, SESSION_CLOSED, STATUS_NOT_STARTED, &reason);
}

GBytes *run_status_text(const struct run *run) {
    GString *out = g_string_new(NULL);
    session_append_status(&run->session, out);
    if (!run->script && session_is_detached(&run->session))
        return g_string_free_to_bytes(out);
    text_append_field(out, "bytes_out", "%" G_GUINT64_FORMAT, run->output.log.end);
    text_append_field(out, "stdout_bytes", "%" G_GINT64_FORMAT,
                      run_output_total(&run->output, false));
    text_append_field(out, "stderr_bytes", "%" G_GINT64_FORMAT,
                      run_output_total(&run->output, true));
    return g_string_free_to_bytes(out);
}
