#include "miosafs/core/exec/run.h"

#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/channel/channel.h"

#include <assert.h>
#include <errno.h>

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_STARTED 125
#define STATUS_KILLED 137
#define STATUS_UNKNOWN (-1)

/* How long a lost run waits for the sandbox's state, which may explain the loss. */
#define EXPLANATION_MS 1000

static struct run *run_of(void *session) {
    return CONTAINER_OF(session, struct run, session);
}

struct run *run_ref(struct run *run) {
    return g_rc_box_acquire(run);
}

static void clear(void *memory) {
    struct run *run = memory;
    assert(!session_is_under_way(&run->session));
    waiter_leave(&run->state_changed);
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
    g_autofree struct fault *ending_reason G_GNUC_UNUSED = g_steal_pointer(&run->ending_reason);
    run->ending = ENDING_NONE;
    waiter_leave(&run->output.flushed);
    timer_stop(&run->timer);
    waiter_leave(&run->state_known);
    if (reason && reason->code && !session->is_own)
        sandbox_report(session->sandbox, session->path, reason);
    session->exit = (struct api_exit){.known = status != STATUS_UNKNOWN, .code = status};
    sandbox_expire_files(session->sandbox);
    session_enter(session, state, reason);
    run_input_stop(&run->input);
    waitlist_wake(&run->killed, state == SESSION_LOST ? reason : NULL);
    run_unref(run);
}

static void end_as_decided(void *context) {
    struct run *run = context;
    static const int statuses[] = {[ENDING_TIMEOUT] = STATUS_TIMED_OUT,
                                   [ENDING_KILL] = STATUS_KILLED,
                                   [ENDING_LOSS] = STATUS_UNKNOWN};
    assert(run->ending != ENDING_NONE);
    end(run, run->ending == ENDING_LOSS ? SESSION_LOST : SESSION_EXITED, statuses[run->ending],
        run->ending_reason);
}

static void begin_ending(struct run *run, enum run_ending ending, const struct fault *reason) {
    static const char *const names[] = {"", "timeout", "kill", "job_lost"};
    assert(run->ending == ENDING_NONE && session_is_under_way(&run->session));
    session_trace(&run->session, "event=%s error=%s", names[ending], trace_errno(reason->code));
    run->ending = ending;
    run->ending_reason = g_memdup2(reason, sizeof *reason);
    timer_stop(&run->timer);
}

static void stop(struct run *run, enum run_ending ending, const struct fault *reason) {
    if (run->ending)
        return;
    begin_ending(run, ending, reason);
    if (run->session.job) {
        run->session.job->ops->kill(run->session.job);
        return;
    }
    session_discard(&run->session);
    end_as_decided(run);
}

static struct fault time_is_up(const struct run *run) {
    struct fault reason;
    fault_set(&reason, ETIMEDOUT, "write a longer `timeout SECONDS` to ctl",
              "the command timed out after %" G_GINT64_FORMAT " s", run->timeout_sec);
    return reason;
}

static void on_time_limit(void *context) {
    struct fault reason = time_is_up(context);
    stop(context, ENDING_TIMEOUT, &reason);
}

static void start_time_limit(struct run *run) {
    if (!run->ending)
        timer_start(&run->timer, run->sent_at + run->timeout_sec * 1000 - clock_ms(), on_time_limit,
                    run);
}

/* The time limit also bounds the wait for a busy sandbox, and restarts when the script does. */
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

/* A local sandbox needs no sync. */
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
    stop(run_of(session), ENDING_KILL, reason);
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    session_note_output(context, size);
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
    session_take_description(&run->session, description);
}

static void on_state_known(struct waiter *waiter, const struct fault *fault) {
    struct run *run = CONTAINER_OF(waiter, struct run, state_known);
    if (!fault && !sandbox_is_running(run->session.sandbox, &(struct fault){0}))
        sandbox_explain_end(run->session.sandbox, clock_ms() - run->sent_at, run->ending_reason);
    end_as_decided(run);
}

/* When a sandbox's time is up, the service only breaks the connection. */
static void lose(struct run *run, const struct fault *reason) {
    waiter_leave(&run->output.flushed);
    begin_ending(run, ENDING_LOSS, reason);
    timer_start(&run->timer, EXPLANATION_MS, end_as_decided, run);
    run->state_known.wake = on_state_known;
    sandbox_refresh(run->session.sandbox, 0, true, &run->state_known);
}

/* After a kill. If the channel broke, the command may instead have ended by itself, in time. */
static void on_killed(struct run *run, const struct guest_end *how, bool was_on_channel) {
    if (how->never_started && run->ending == ENDING_TIMEOUT)
        end(run, SESSION_FAILED, STATUS_NOT_STARTED, how->fault);
    else if (how->fault && !how->never_started && !how->exit.timed_out && !how->exit.known &&
             (run->ending == ENDING_KILL || was_on_channel))
        end(run, SESSION_LOST, STATUS_UNKNOWN, how->fault);
    else if (how->exit.known && how->exit.code != STATUS_KILLED && !run->output.is_refused)
        end(run, SESSION_EXITED, how->exit.code, NULL); /* by itself, just before the kill */
    else
        end_as_decided(run);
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
    if (!session_take_end(&run->session, how, !run->ending))
        return;
    if (how->fate == FATE_DETACHED || how->fate == FATE_TAKEN)
        end(run, SESSION_LOST, STATUS_UNKNOWN, how->fault);
    else if (how->fate == FATE_DAMAGED && !(run->ending && how->exit.known))
        end(run, SESSION_LOST,
            how->exit.known       ? how->exit.code
            : how->exit.timed_out ? STATUS_TIMED_OUT
                                  : STATUS_UNKNOWN,
            how->fault);
    else if (run->ending)
        on_killed(run, how, was_on_channel);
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
    struct guest_script script = {run->script, run->timeout_sec, .is_pipe = run->output.is_pipe,
                                  .drains = run->drains};
    struct fault fault;
    if (!run_input_prepare(&run->input, &script, &fault)) {
        session_discard(session);
        fail(session, &fault);
        return;
    }
    session_set_job(session, guest_start_command(start, &script));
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
    if (!session_is_under_way(&run->session) || run->ending)
        return true;
    struct guest_job *job = run->session.job;
    if (job && timeout_sec > run->timeout_sec)
        return false;
    run->timeout_sec = timeout_sec;
    session_trace(&run->session, "event=time_limit seconds=%" G_GINT64_FORMAT, timeout_sec);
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
    stop(run, ENDING_KILL, &reason);
}

void run_signal(struct run *run, int number, struct waiter *waiter) {
    struct guest_job *job = run->session.job;
    session_trace(&run->session, "event=signal number=%d", number);
    if (job && run->session.state == SESSION_RUNNING)
        job->ops->signal(job, number, waiter);
    else
        waiter->wake(waiter, run->session.state == SESSION_LOST ? run->session.reason : NULL);
}

bool run_close_output(struct run *run, struct fault *fault) {
    if (!run->output.is_pipe)
        return fault_set(fault, EINVAL, "write pipe before cmd", "its output is no pipe");
    return run->session.state != SESSION_RUNNING || !run->session.job ||
           channel_job_close_output(run->session.job) ||
           fault_set(fault, ENOTSUP, "write `kill PIPE`",
                     "this needs the channel, and the present miosafs-guest");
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
