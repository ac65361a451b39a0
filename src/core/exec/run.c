#include "miosafs/core/run.h"

#include "miosafs/base/disk.h"
#include "miosafs/base/text.h"
#include "miosafs/core/env.h"
#include "miosafs/core/guest.h"
#include "miosafs/core/lifecycle.h"

#include <errno.h>

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_STARTED 125
#define STATUS_KILLED 137

/* The service's own limit is later than ours, and matters only if this mount dies. */
#define BACKSTOP_S 30
#define SERVICE_TIMEOUT_MAX_S 86400
/* For the last output after a kill, and for the stream's own end after the last output. */
#define LAST_WORDS_MS 2000

struct run *run_create(struct sandbox *sandbox, const char *name) {
    struct run *run = g_rc_box_new0(struct run);
    run->sandbox = sandbox_ref(sandbox);
    run->path = g_build_filename("exec", name, NULL);
    run->spools[0].fd = run->spools[1].fd = -1;
    run->log.limit = RUN_LOG_MAX;
    return run;
}

struct run *run_ref(struct run *run) {
    return g_rc_box_acquire(run);
}

static void clear(void *memory) {
    struct run *run = memory;
    disk_close_spool(run->spools[0].fd);
    disk_close_spool(run->spools[1].fd);
    scrollback_finish(&run->log);
    session_finish(&run->session);
    wrapper_reader_finish(&run->reader);
    g_bytes_unref(run->script);
    g_free(run->verdict_reason);
    g_free(run->path);
    sandbox_unref(run->sandbox);
}

void run_unref(struct run *run) {
    if (run)
        g_rc_box_release_full(run, clear);
}

/* A negative `status` is unknown. Whatever may still run in the guest is killed. */
static void end(struct run *run, enum session_state state, int status, const struct fault *reason) {
    waiter_leave(&run->step);
    timer_stop(&run->time_limit);
    timer_stop(&run->silence);
    if (run->sent_at)
        remote_reap(g_steal_pointer(&run->remote), NULL);
    remote_forget(g_steal_pointer(&run->remote));
    if (!wrapper_reader_is_complete(&run->reader))
        guest_call_cancel(run->call);
    if (reason && reason->code)
        sandbox_report(run->sandbox, run->path, reason);
    run->session.exit = (struct api_exit){.known = status >= 0, .code = status};
    sandbox_stir(run->sandbox);
    session_enter(&run->session, state, reason);
    waitlist_wake(&run->killed, state == SESSION_LOST ? reason : NULL);
    run_unref(run);
}

static void end_with_verdict(void *context) {
    struct run *run = context;
    end(run, SESSION_EXITED, run->verdict, run->verdict_reason);
}

static void on_killed(struct waiter *step, const struct fault *fault) {
    struct run *run = CONTAINER_OF(step, struct run, step);
    if (fault && run->verdict == STATUS_KILLED)
        end(run, SESSION_LOST, -1, fault);
    else
        timer_start(&run->silence, run->call && !fault ? LAST_WORDS_MS : 0, end_with_verdict, run);
}

static void stop(struct run *run, int verdict, const struct fault *reason) {
    if (run->verdict)
        return;
    run->verdict = verdict;
    run->verdict_reason = g_memdup2(reason, sizeof *reason);
    timer_stop(&run->time_limit);
    timer_stop(&run->silence);
    if (!run->sent_at) {
        end_with_verdict(run);
        return;
    }
    run->step.wake = on_killed;
    remote_reap(g_steal_pointer(&run->remote), &run->step);
}

static void on_time_limit(void *context) {
    struct run *run = context;
    struct fault reason;
    fault_set(&reason, ETIMEDOUT, "write a longer `timeout SECONDS` to ctl",
              "the command timed out after %" G_GINT64_FORMAT " s", run->timeout_sec);
    stop(run, STATUS_TIMED_OUT, &reason);
}

static void start_time_limit(struct run *run) {
    timer_start(&run->time_limit, run->sent_at + run->timeout_sec * 1000 - clock_ms(),
                on_time_limit, run);
}

static int64_t heartbeat_sec(const struct run *run) {
    return (run->sandbox->account->settings.keepalive_ms + 999) / 1000;
}

static void on_silence(void *context);

static void expect_more(struct run *run) {
    int64_t heartbeats_ms = run->session.state == SESSION_RUNNING ? heartbeat_sec(run) * 2000 : 0;
    timer_start(&run->silence, run->sandbox->account->settings.timeout_ms + heartbeats_ms,
                on_silence, run);
}

static void on_silence(void *context) {
    struct run *run = context;
    struct fault reason;
    guest_call_explain_delay(run->call, &reason);
    /* A paused guest or a wait for the budget is no dead connection. An upload times out itself. */
    if (run->sandbox->phase == SANDBOX_PAUSED || reason.code == EBUSY ||
        guest_call_is_uploading(run->call))
        expect_more(run);
    else
        end(run, SESSION_LOST, -1, &reason);
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    struct run *run = context;
    struct spool *spool = &run->spools[is_stderr];
    struct fault reason = {0};
    if (run->spool_failed)
        return;
    size_t kept = MIN(size, (size_t)(RUN_OUTPUT_MAX - spool->size));
    if (spool->fd < 0)
        spool->fd = disk_open_spool(run->sandbox->account->settings.state_dir, &reason);
    if (spool->fd >= 0 && !disk_write(spool->fd, bytes, kept, spool->size))
        fault_set_disk(&reason, errno, "spooling the command's output");
    if (!reason.code) {
        spool->size += (int64_t)kept;
        scrollback_append(&run->log, bytes, kept);
        waitlist_wake(&run->session.output, NULL);
        if (kept < size)
            fault_set(&reason, EFBIG, "send the output to a file in the guest",
                      "%s passed its limit of 1 GiB", is_stderr ? "stderr" : "stdout");
    }
    if (reason.code) {
        run->spool_failed = true;
        stop(run, STATUS_KILLED, &reason);
    }
}

static void cancel_call(void *context) {
    guest_call_cancel(((struct run *)context)->call);
}

static void on_text(void *context, bool is_stderr, const char *text, size_t size) {
    struct run *run = context;
    if (session_has_ended(&run->session))
        return;
    bool is_intact = wrapper_reader_feed(&run->reader, is_stderr, text, size);
    if (session_has_ended(&run->session))
        return;
    if (run->reader.started && run->session.state == SESSION_STARTING)
        session_enter(&run->session, SESSION_RUNNING, NULL);

    if (!is_intact) {
        struct fault reason;
        fault_set(&reason, EIO, "run it again", "the command's output arrived damaged");
        end(run, SESSION_LOST, -1, &reason);
    } else if (wrapper_reader_is_complete(&run->reader)) {
        remote_forget(g_steal_pointer(&run->remote));
        /* It may have exited by itself just before our kill. */
        if (run->verdict && (run->reader.exit_code == STATUS_KILLED || run->spool_failed))
            end_with_verdict(run);
        else
            end(run, SESSION_EXITED, run->reader.exit_code, NULL);
        timer_start(&run->silence, LAST_WORDS_MS, cancel_call, run);
    } else if (!run->verdict) {
        expect_more(run);
    }
}

static void resume_first(struct run *run);

/* A gateway passes a stream's 200 on at once, so even its 502 means that none began. */
static bool surely_did_not_start(const struct api_result *result) {
    return !result->may_have_acted || (result->http_status >= 400 && result->http_status != 504);
}

static void on_stream_ended_early(struct run *run, const struct api_result *result) {
    const struct fault *fault = result->fault;
    struct fault reason;
    if (fault && surely_did_not_start(result)) {
        if (!result->may_have_acted)
            run->sent_at = 0;
        if (fault->code == EHOSTDOWN && !run->resumed)
            resume_first(run);
        else
            end(run, SESSION_FAILED, STATUS_NOT_STARTED, fault);
    } else if (fault) {
        end(run, SESSION_LOST, -1, fault);
    } else if (result->exit.timed_out) {
        on_time_limit(run);
    } else if (!run->reader.started) {
        run->sent_at = 0;
        fault_set(&reason, EIO, "the guest needs /workspace, /tmp and the usual POSIX tools",
                  "the command could not start: %s", run->reader.noise->str);
        end(run, SESSION_FAILED, STATUS_NOT_STARTED, &reason);
    } else {
        fault_set(&reason, EIO, "run it again", "the command ended without reporting its status");
        end(run, SESSION_LOST, -1, &reason);
    }
}

static void on_stream_ended(void *context, struct api_result *result) {
    struct run *run = context;
    run->call = NULL;
    if (!run->verdict || session_has_ended(&run->session))
        timer_stop(&run->silence);
    if (!run->verdict && !session_has_ended(&run->session))
        on_stream_ended_early(run, result);
    run_unref(run);
}

static bool note_sent(void *context, struct fault *fault) {
    (void)fault;
    struct run *run = context;
    if (run->verdict)
        return true;
    run->sent_at = clock_ms();
    start_time_limit(run);
    expect_more(run);
    return true;
}

static void on_env_loaded(struct waiter *step, const struct fault *fault) {
    struct run *run = CONTAINER_OF(step, struct run, step);
    if (fault) {
        end(run, SESSION_FAILED, STATUS_NOT_STARTED, fault);
        return;
    }
    g_autofree char *token = text_random_token();
    g_auto(GStrv) assignments = env_assignments(sandbox_env(run->sandbox));
    g_autofree char *text = wrapper_script(token, run->script, assignments, heartbeat_sec(run));
    int64_t limit_sec = MIN(run->timeout_sec + BACKSTOP_S, SERVICE_TIMEOUT_MAX_S);
    wrapper_reader_finish(&run->reader);
    run->reader = (struct wrapper_reader){.output = on_output, .context = run};
    wrapper_reader_init(&run->reader, token);
    run->remote = remote_track(run->sandbox, REMOTE_COMMAND, token);
    run->call = guest_run(run->sandbox, &(struct guest_script){text, limit_sec, on_text},
                          &(struct api_terms){
                              .done = on_stream_ended,
                              .context = run_ref(run),
                              .timeout_ms = (limit_sec + BACKSTOP_S) * 1000,
                              .reserved = true,
                              .patient = true,
                              .may_send = note_sent,
                          });
}

static void on_running(struct waiter *step, const struct fault *fault) {
    struct run *run = CONTAINER_OF(step, struct run, step);
    step->wake = on_env_loaded;
    if (fault)
        end(run, SESSION_FAILED, STATUS_NOT_STARTED, fault);
    else
        env_load(sandbox_env(run->sandbox), step);
}

static void resume_first(struct run *run) {
    timer_stop(&run->time_limit);
    remote_forget(g_steal_pointer(&run->remote));
    run->resumed = true;
    run->step.wake = on_running;
    lifecycle_change(run->sandbox, API_RESUME, 0, &run->step);
}

void run_start(struct run *run, GBytes *script, int64_t timeout_sec) {
    run_ref(run);
    run->script = g_bytes_ref(script);
    run->timeout_sec = timeout_sec;
    session_enter(&run->session, SESSION_STARTING, NULL);
    if (run->sandbox->phase == SANDBOX_RUNNING)
        on_running(&run->step, NULL);
    else
        resume_first(run);
}

static bool is_under_way(const struct run *run) {
    return run->session.state == SESSION_STARTING || run->session.state == SESSION_RUNNING;
}

bool run_limit_time(struct run *run, int64_t timeout_sec) {
    if (!is_under_way(run) || run->verdict)
        return true;
    if (run->call && timeout_sec > run->timeout_sec)
        return false;
    run->timeout_sec = timeout_sec;
    if (run->sent_at)
        start_time_limit(run);
    return true;
}

void run_kill(struct run *run, struct waiter *waiter) {
    if (!is_under_way(run)) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct fault reason;
    fault_set(&reason, 0, "", "the command was killed");
    waitlist_add(&run->killed, waiter);
    stop(run, STATUS_KILLED, &reason);
}

void run_abandon(struct run *run) {
    struct fault reason;
    fault_set(&reason, 0, "", "the command was removed");
    if (is_under_way(run))
        end(run, SESSION_CLOSED, STATUS_KILLED, &reason);
    else if (!session_has_ended(&run->session))
        end(run_ref(run), SESSION_CLOSED, STATUS_NOT_STARTED, &reason);
}

GBytes *run_status_text(const struct run *run) {
    GString *out = g_string_new(NULL);
    session_append_status(&run->session, out);
    text_append_field(out, "bytes_out", "%" G_GINT64_FORMAT,
                      run->spools[0].size + run->spools[1].size);
    text_append_field(out, "stdout_bytes", "%" G_GINT64_FORMAT, run->spools[0].size);
    text_append_field(out, "stderr_bytes", "%" G_GINT64_FORMAT, run->spools[1].size);
    return g_string_free_to_bytes(out);
}
