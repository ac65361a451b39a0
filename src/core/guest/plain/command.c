/* A command: one streamed exec of the wrapper, and a further exec to kill or signal it. */
#include "miosafs/base/spool.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/plain/exec.h"
#include "miosafs/core/guest/plain/plain.h"
#include "miosafs/core/guest/plain/wrapper.h"

#include <assert.h>
#include <errno.h>

/* The service's own limit is later than the owner's, and matters only if this mount dies. */
#define BACKSTOP_S 30
/* For the last output after a kill, and for the stream's own end after the last output. */
#define LAST_WORDS_MS 2000
#define SIGNAL_TIMEOUT_S 10

/* Reference-counted: the owner and the call hold it. */
struct plain_command {
    struct guest_job base;
    struct guest_start owner;
    enum {
        COMMAND_LIVE,
        COMMAND_DYING, /* it is being killed */
        COMMAND_OVER,  /* no more events */
    } state;
    int64_t timeout_sec;
    struct exec_call *call; /* NULL once the stream has ended */
    struct wrapper_reader reader;
    struct remote *remote;
    struct waiter killed;
    struct timer timer;
    bool held, may_have_started, timed_out;
};

static void clear(void *memory) {
    struct plain_command *command = memory;
    timer_stop(&command->timer);
    wrapper_reader_finish(&command->reader);
    sandbox_unref(command->owner.sandbox);
}

static void note(const struct plain_command *command, const char *state, int code) {
    guest_trace_job(&command->owner, "plain", "command", state, code);
}

static bool may_have_started(const struct plain_command *command) {
    return command->call ? exec_call_may_have_acted(command->call) : command->may_have_started;
}

static void clean_up(struct plain_command *command, struct waiter *waiter) {
    if (command->remote && !command->reader.started)
        command->remote->bar_sec = command->call ? STALLED_REQUEST_S : BROKEN_REQUEST_S;
    if (!may_have_started(command))
        remote_forget(g_steal_pointer(&command->remote));
    remote_clean_up(g_steal_pointer(&command->remote), waiter);
}

static void silence_events(struct plain_command *command) {
    command->state = COMMAND_OVER;
    waiter_leave(&command->killed);
    timer_stop(&command->timer);
}

static void end(struct plain_command *command, const struct guest_end *end) {
    assert(command->state != COMMAND_OVER);
    note(command, "ended", end->fault ? end->fault->code : 0);
    silence_events(command);
    command->owner.events->ended(command->owner.context, end);
}

static void end_as_lost(struct plain_command *command, struct fault fault) {
    fault_doubt_outcome(&fault);
    end(command, &(struct guest_end){.fault = &fault});
}

/* The wrapper has failed, and may have said that the guest is short of something. */
static void end_as_broken(struct plain_command *command, const char *cause) {
    const char *complaint = command->reader.noise->str;
    struct fault reason;
    fault_set(&reason, EIO, "", "%s", cause);
    if (wrapper_cure_for(complaint))
        fault_set(&reason, EIO, "", "%s: %s", cause, complaint);
    end_as_lost(command, reason);
}

static void end_as_killed(void *context) {
    struct plain_command *command = context;
    struct guest_end how = {.exit.timed_out = command->timed_out};
    int64_t limit_sec = exec_timeout_sec(command->owner.sandbox, command->timeout_sec, 0);
    struct fault fault;
    if (command->timed_out && limit_sec < command->timeout_sec) {
        fault_set(&fault, ETIMEDOUT, "this runtime allows no longer; use a terminal",
                  "the command timed out after %" G_GINT64_FORMAT " s", limit_sec);
        how.fault = &fault;
    }
    end(command, &how);
}

static void end_as_withdrawn(void *context) {
    struct plain_command *command = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "try again", "the command did not start in time");
    if (command->call)
        exec_call_explain_delay(command->call, &fault);
    end(command, &(struct guest_end){.fault = &fault, .never_started = true});
}

static void on_killed(struct waiter *killed, const struct fault *fault) {
    struct plain_command *command = CONTAINER_OF(killed, struct plain_command, killed);
    if (fault && !command->timed_out)
        end(command, &(struct guest_end){.fault = fault});
    else
        timer_start(&command->timer, command->call ? LAST_WORDS_MS : 0, end_as_killed, command);
}

static void kill_command(struct guest_job *base) {
    struct plain_command *command = (void *)base;
    if (command->state != COMMAND_LIVE)
        return;
    note(command, "killing", 0);
    command->state = COMMAND_DYING;
    timer_stop(&command->timer);
    if (may_have_started(command))
        clean_up(command, &command->killed);
    else
        timer_start(&command->timer, 0, end_as_withdrawn, command);
}

static int64_t heartbeat_sec(const struct sandbox *sandbox) {
    return (sandbox->account->settings.keepalive_ms + 999) / 1000;
}

static void on_silence(void *context);

static void expect_more(struct plain_command *command) {
    const struct sandbox *sandbox = command->owner.sandbox;
    int64_t heartbeats_ms = command->reader.started ? heartbeat_sec(sandbox) * 2000 : 0;
    timer_start(&command->timer, sandbox->account->settings.timeout_ms + heartbeats_ms, on_silence,
                command);
}

/* A paused guest, held output or a wait for a turn is no dead connection. An upload times out
 * itself. */
static void on_silence(void *context) {
    struct plain_command *command = context;
    struct fault reason;
    exec_call_explain_delay(command->call, &reason);
    if (command->owner.sandbox->phase == SANDBOX_PAUSED || command->held || reason.code == EBUSY ||
        exec_call_is_uploading(command->call))
        expect_more(command);
    else
        end_as_lost(command, reason);
}

static void on_output(void *context, bool is_stderr, const void *bytes, size_t size) {
    const struct plain_command *command = context;
    if (command->state != COMMAND_OVER)
        command->owner.events->output(command->owner.context, is_stderr, bytes, size);
}

static void on_text(void *context, bool is_stderr, const char *text, size_t size) {
    struct plain_command *command = context;
    const struct wrapper_reader *reader = &command->reader;
    bool had_started = reader->started;
    if (command->state == COMMAND_OVER)
        return;
    bool is_intact = wrapper_reader_feed(&command->reader, is_stderr, text, size);
    if (reader->started && !had_started && command->state != COMMAND_OVER) {
        note(command, "running", 0);
        command->owner.events->started(command->owner.context);
    }
    if (command->state == COMMAND_OVER)
        return;
    if (!is_intact) {
        end_as_broken(command, "the command's output arrived damaged");
    } else if (wrapper_reader_is_complete(reader)) {
        remote_forget(g_steal_pointer(&command->remote));
        end(command, &(struct guest_end){.exit = {.known = true, .code = reader->exit_code},
                                         .output_left_open = reader->left_output_open});
    } else if (command->state == COMMAND_LIVE) {
        expect_more(command);
    }
}

static void on_stream_ended_early(struct plain_command *command, const struct api_result *result) {
    const struct fault *fault = result->fault;
    struct fault reason;
    /* A gateway passes a stream's 200 on at once, so even its 502 means that none began. */
    bool was_refused =
        !result->may_have_acted || (result->http_status >= 400 && result->http_status != 504);
    if (result->was_cut_short) {
        command->reader.started = true;
        end(command, &(struct guest_end){.fault = fault});
    } else if (fault && was_refused) {
        end(command, &(struct guest_end){.fault = fault, .never_started = true});
    } else if (fault) {
        end_as_lost(command, *fault);
    } else if (result->exit.timed_out) {
        command->timed_out = true;
        kill_command(&command->base);
    } else if (!command->reader.started) {
        command->may_have_started = false;
        const char *cure = wrapper_cure_for(command->reader.noise->str);
        fault_set(&reason, EIO, cure ? cure : "the guest needs a POSIX shell and its usual tools",
                  "the command could not start: %s", command->reader.noise->str);
        end(command, &(struct guest_end){.fault = &reason, .never_started = true});
    } else {
        end_as_broken(command, "the command ended without reporting its status");
    }
}

static void on_stream_ended(void *context, struct api_result *result) {
    struct plain_command *command = context;
    command->call = NULL;
    command->may_have_started = result->may_have_acted;
    if (command->state == COMMAND_LIVE)
        on_stream_ended_early(command, result);
    g_rc_box_release_full(command, clear);
}

static bool note_sent(void *context, struct fault *fault) {
    struct plain_command *command = context;
    if (command->state != COMMAND_LIVE)
        return fault_set(fault, ECANCELED, "try again", "the command was killed");
    if (command->owner.pass->intent == MUST_NOT_WAKE &&
        !gate_is_still_open(command->owner.pass, fault))
        return false;
    note(command, "starting", 0);
    expect_more(command);
    command->owner.events->sent(command->owner.context);
    return true;
}

static void hold(struct guest_job *base, bool held) {
    struct plain_command *command = (void *)base;
    command->held = held;
    exec_call_hold(command->call, held);
}

static void cancel_call(void *context) {
    exec_call_cancel(((struct plain_command *)context)->call);
}

static void close_command(struct guest_job *base) {
    struct plain_command *command = (void *)base;
    note(command, "closed", 0);
    silence_events(command);
    hold(base, false);
    clean_up(command, NULL);
    /* A stream that ends by itself leaves its connection for the next call. */
    if (wrapper_reader_is_complete(&command->reader))
        timer_start(&command->timer, LAST_WORDS_MS, cancel_call, command);
    else
        cancel_call(command);
    g_rc_box_release_full(command, clear);
}

/* A signal for its process group, which wakes nothing and may outlast the command. */
struct plain_signal {
    struct gate_pass pass;
    char *script;
    struct waitlist done;
};

static void end_signal(struct plain_signal *signal, const struct fault *fault) {
    waitlist_wake(&signal->done, fault);
    sandbox_unref(signal->pass.sandbox);
    g_free(signal->script);
    g_free(signal);
}

static void on_signalled(void *context, struct api_result *result) {
    struct fault failed;
    fault_set(&failed, EIO, "write `kill` alone", "the signal could not be sent in the guest");
    end_signal(context, result->fault || result->exit.code == 0 ? result->fault : &failed);
}

static bool may_send_signal(void *context, struct fault *fault) {
    return gate_is_still_open(&((struct plain_signal *)context)->pass, fault);
}

static void on_signal_at_gate(struct gate_pass *pass, const struct fault *fault) {
    struct plain_signal *signal = CONTAINER_OF(pass, struct plain_signal, pass);
    if (fault)
        end_signal(signal, fault);
    else
        api_exec(pass->sandbox->account->api, pass->sandbox->facts->id,
                 &(struct api_exec){signal->script, SIGNAL_TIMEOUT_S},
                 &(struct api_terms){on_signalled, signal, .reserved = true,
                                     .may_send = may_send_signal});
}

static void send_signal(struct guest_job *base, int number, struct waiter *waiter) {
    const struct plain_command *command = (void *)base;
    if (!command->remote) { /* it is being killed */
        waiter->wake(waiter, NULL);
        return;
    }
    struct plain_signal *signal = g_new(struct plain_signal, 1);
    *signal = (struct plain_signal){
        .pass = {sandbox_ref(command->owner.sandbox), MUST_NOT_WAKE, .reserved = true,
                 .done = on_signal_at_gate},
        .script = wrapper_signal_script(command->remote->id, number),
    };
    waitlist_add(&signal->done, waiter);
    gate_enter(&signal->pass);
}

struct guest_job *plain_start_command(const struct guest_start *start,
                                      const struct guest_script *script) {
    static const struct job_ops ops = {
        .hold = hold, .kill = kill_command, .signal = send_signal, .close = close_command};
    struct sandbox *sandbox = sandbox_ref(start->sandbox);
    struct spool *input = script->input && spool_size(script->input) > 0 ? script->input : NULL;
    g_autofree char *token = text_random_token();
    g_autofree char *input_token = input ? text_random_token() : NULL;
    g_autofree char *text = wrapper_script(
        token, &(struct wrapper_plan){script->text, start->variables, heartbeat_sec(sandbox),
                                      input_token, script->is_pipe, start->directory});
    int64_t limit_sec = exec_timeout_sec(sandbox, script->timeout_sec, BACKSTOP_S);
    struct plain_command *command = g_rc_box_new(struct plain_command);
    *command = (struct plain_command){
        .base = {.ops = &ops},
        .owner = *start,
        .timeout_sec = script->timeout_sec,
        .reader = {.output = on_output, .context = command},
        .remote = remote_announce(sandbox, REMOTE_COMMAND, token),
        .killed.wake = on_killed,
    };
    note(command, "queued", 0);
    wrapper_reader_init(&command->reader, token);
    struct api_terms terms = {
        .done = on_stream_ended,
        .context = g_rc_box_acquire(command),
        .timeout_ms =
            (script->timeout_sec + limit_sec + BACKSTOP_S) * 1000, /* a wait, and the run */
        .reserved = true,
        .waits_for_budget = true,
        .may_send = note_sent,
    };
    command->call = exec_run(
        sandbox, &(struct exec_script){text, limit_sec, on_text, input, input_token}, &terms);
    return &command->base;
}
