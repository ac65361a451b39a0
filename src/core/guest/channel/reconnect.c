/* A channel's connections: when it tries one, and what it does when one fails. */
#include "channel_private.h"

#include <errno.h>

#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS 2000
#define OUTAGE_RETRY_MS 250 /* a try then sends nothing */
/* A channel that keeps breaking must not spend the rate budget: a burst, then one in PACE_MS. */
#define PACE_MS 1500
#define PACE_BURST 20
/* A connection that lasted this long was a success, so `reconnect=` begins anew. */
#define STEADY_MS 10000
#define COUNTDOWN_TICK_MS 250
/* A command waits for its paused sandbox, which another client may resume. */
#define PAUSED_POLL_MS 3000
/* The mount's own pause may yet fail, which changes no phase. */
#define CHANGING_POLL_MS 500
/* Commands do not ask again so soon for a terminal that the service refused. */
#define REFUSED_MS (5 * 60 * 1000)

static struct account *account_of(const struct channel *channel) {
    return channel->sandbox->account;
}

static void connect_now(struct channel *channel) {
    channel->connection = (struct channel_connection){0};
    channel->retry.paced_until = MAX(channel->retry.paced_until, clock_ms()) + PACE_MS;
    g_autoptr(GByteArray) greeting = traffic_greeting(channel);
    channel->connection.bridge =
        bridge_open(channel->sandbox, greeting, &channel->history.start, &traffic_events, channel);
}

static void attempt(void *context) {
    struct channel *channel = context;
    struct api_status service = api_status(account_of(channel)->api);
    if (channel->history.fallback.is_unavailable)
        channel_close(channel, ON_UNAVAILABLE, &channel->history.fallback.why, NULL);
    else if (service.is_abandoned)
        channel_close(channel, ON_LOST, service.outage, NULL);
    else
        gate_enter(&channel->retry.gate);
}

static void attempt_in(struct channel *channel, int64_t delay_ms) {
    if (!channel->retry.deleted.list && !channel->retry.gate.waiter.list)
        timer_start(&channel->retry.delay, delay_ms, attempt, channel);
}

void reconnect_soon(struct channel *channel) {
    attempt_in(channel, 0);
}

static void back_off(struct channel *channel) {
    const struct channel_retry *retry = &channel->retry;
    int64_t delay_ms =
        MIN(FIRST_RETRY_MS * ((1 << MIN(retry->failures, 10)) - 1), LONGEST_RETRY_MS);
    if (api_status(account_of(channel)->api).outage)
        delay_ms = OUTAGE_RETRY_MS;
    delay_ms = MAX(delay_ms, retry->paced_until - clock_ms() - PACE_BURST * PACE_MS);
    attempt_in(channel, channel->history.fallback.is_unavailable ? 0 : delay_ms);
}

static void on_deleted(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    back_off(CONTAINER_OF(waiter, struct channel, retry.deleted));
}

/* It counts ticks, not the clock, so time that this machine sleeps does not count. */
static void on_countdown_tick(void *context) {
    struct channel *channel = context;
    struct channel_retry *retry = &channel->retry;
    retry->left_ms -= COUNTDOWN_TICK_MS;
    if (retry->left_ms > 0) {
        timer_start(&retry->countdown, COUNTDOWN_TICK_MS, on_countdown_tick, channel);
        return;
    }
    struct fault fault;
    fault_set(&fault, retry->cause.code, "check the network, or mount with a longer reconnect=",
              "the channel was lost, and did not come back in %g s: %s",
              (double)account_of(channel)->settings.reconnect_ms / 1000, retry->cause.cause);
    channel_close(channel, ON_LOST, &fault, NULL);
}

static void run_countdown(struct channel *channel) {
    if (channel->state == CHANNEL_RECONNECTING && !timer_is_running(&channel->retry.countdown))
        timer_start(&channel->retry.countdown, COUNTDOWN_TICK_MS, on_countdown_tick, channel);
}

static void forget_failures(struct channel *channel) {
    timer_stop(&channel->retry.countdown);
    channel->retry.left_ms = account_of(channel)->settings.reconnect_ms;
    channel->retry.failures = 0;
}

static void on_not_running(struct channel *channel, const struct fault *fault) {
    enum sandbox_phase phase = channel->sandbox->phase;
    if (phase == SANDBOX_STOPPED || phase == SANDBOX_BROKEN || phase == SANDBOX_GONE) {
        channel_close(channel, ON_LOST, fault, NULL);
        return;
    }
    channel_transition(channel, ON_NOT_RUNNING, fault);
    channel->retry.cause = *fault;
    forget_failures(channel);
    if (phase != SANDBOX_PAUSED)
        attempt_in(channel, CHANGING_POLL_MS);
    else if (channel_has_job(channel, job_keeps_awake))
        attempt_in(channel, PAUSED_POLL_MS);
    channel_review(channel);
    channel_tell_jobs(channel, job_on_sandbox_asleep, fault);
}

static void on_gate_failed(struct channel *channel, const struct fault *fault) {
    channel_transition(channel, ON_GATE_FAILED, fault);
    if (channel->state == CHANNEL_ASLEEP) {
        if (channel_has_job(channel, job_waits_for_guest))
            attempt_in(channel, PAUSED_POLL_MS);
        return;
    }
    channel->retry.cause = *fault;
    channel->retry.failures++;
    run_countdown(channel);
    channel_review(channel);
    back_off(channel);
    channel_tell_jobs(channel, job_on_attempt_failed, fault);
}

static void on_gate_answered(struct gate_pass *gate, const struct fault *fault) {
    struct channel *channel = CONTAINER_OF(gate, struct channel, retry.gate);
    struct awake_facts facts = channel_awake_facts(channel);
    bool may_still_sleep = fault && channel->state == CHANNEL_ASLEEP;
    if (fault && gate->is_shut) {
        on_not_running(channel, fault);
    } else if (!may_still_sleep &&
               awake_forbids_connecting(&facts, channel_has_job(channel, job_waits_for_guest))) {
        channel_transition(channel, ON_NO_WORK, NULL);
        forget_failures(channel);
        attempt_in(channel, awake_idle_poll_ms(&facts));
    } else if (fault) {
        on_gate_failed(channel, fault);
    } else {
        channel_transition(channel, ON_GATE_PASSED, NULL);
        run_countdown(channel);
        connect_now(channel);
    }
}

void reconnect_begin(struct channel *channel) {
    channel->retry.gate = (struct gate_pass){channel->sandbox, MUST_NOT_WAKE, .reserved = true,
                                             .done = on_gate_answered};
    channel->retry.deleted.wake = on_deleted;
    forget_failures(channel);
    connect_now(channel);
}

void reconnect_for_closes(struct channel *channel) {
    channel_transition(channel, ON_CLOSES_DUE, NULL);
    channel_disconnect(channel, NULL);
    attempt(channel);
}

/* A connection may have frozen with its guest, so it counts only while the sandbox runs. */
void reconnect_on_phase_change(struct channel *channel) {
    bool gate_will_tell = channel->retry.gate.waiter.list || channel->retry.deleted.list;
    if (gate_will_tell ||
        (channel->sandbox->phase == SANDBOX_RUNNING && channel->connection.bridge))
        return;
    channel_transition(channel, ON_PHASE_CHANGE, NULL);
    channel_disconnect(channel, NULL);
    reconnect_soon(channel);
}

void channel_on_hello(void *context, uint64_t epoch) {
    struct channel *channel = context;
    channel_transition(channel, ON_HELLO, NULL);
    channel->epoch = epoch;
    channel->connection.hello_at = clock_ms();
    channel->history.proof = MAX(channel->history.proof, PROOF_HELLO);
    channel->history.refused_until = 0;
    timer_stop(&channel->retry.countdown);
    silence_watch(channel, 0);
    traffic_keep_awake(channel);
    channel_review(channel);
}

static void on_no_terminal(struct channel *channel, const struct fault *fault) {
    struct account *account = account_of(channel);
    struct fault note;
    fault_set(&note, 0, "commands and files take the plain path for 5 minutes",
              "the channel got no terminal: %s", fault->cause);
    g_strlcpy(note.request_id, fault->request_id, sizeof note.request_id);
    bool is_about_terminals =
        !api_status(account->api).outage && api_status(account->api).link == LINK_UP;
    if (is_about_terminals && account->settings.channel == CHANNEL_AUTO &&
        channel_has_job(channel, job_needs_no_terminal) &&
        clock_ms() >= channel->history.refused_until) {
        sandbox_report(channel->sandbox, "", &note);
        channel->history.refused_until = clock_ms() + REFUSED_MS;
    }
    channel_close(channel, ON_NO_TERMINAL, fault, NULL);
}

static void retry_after_break(struct channel *channel, enum bridge_end how,
                              const struct fault *fault) {
    const struct channel_connection *connection = &channel->connection;
    bool was_success =
        channel->state == CHANNEL_OPEN &&
        (connection->has_progressed || clock_ms() - connection->hello_at >= STEADY_MS);
    /* A limit of one terminal would refuse the next, the plain path's too. */
    bool awaits_delete = channel->history.fallback.is_unavailable ||
                         sandbox_runtime(channel->sandbox)->has_one_terminal;
    channel_transition(channel, ON_BREAK, fault);
    channel->retry.cause = *fault;
    channel->retry.failures++;
    if (was_success)
        forget_failures(channel);
    run_countdown(channel);
    channel_disconnect(channel, awaits_delete ? &channel->retry.deleted : NULL);
    if (how == BRIDGE_BROKEN && fault->code == EDQUOT && !awaits_delete) /* a refusal, but late */
        channel_free_terminal(channel->sandbox, &channel->retry.deleted);
    channel_review(channel);
    back_off(channel);
}

static enum fallback_verdict weigh_break(struct channel *channel, enum bridge_end how, int code) {
    struct fallback_evidence evidence = {
        .how = how,
        .code = code,
        .proof = channel->history.proof,
        .is_opening = channel->state == CHANNEL_OPENING,
        .is_testing = channel->connection.self_test != SELF_TEST_NONE,
        .has_one_terminal = sandbox_runtime(channel->sandbox)->has_one_terminal,
        .earlier_failures = channel->retry.failures,
    };
    return fallback_weigh(&channel->history.fallback, &evidence, clock_ms());
}

/* It was sent on this connection, behind the self-test. */
static void take_start_back(struct channel_job *job, const struct fault *unused G_GNUC_UNUSED) {
    if (job->state == JOB_STARTING && job->stream.state == STREAM_FLOWING &&
        stream_is_unconfirmed(&job->stream))
        job_queue_again(job);
}

void channel_on_break(void *context, enum bridge_end how, const struct fault *fault) {
    struct channel *channel = context;
    struct fault why = *fault; /* the original may go with the bridge */
    bool was_open = channel->state == CHANNEL_OPEN;
    if (why.code == EHOSTDOWN || why.code == ENOENT) {
        sandbox_distrust_facts(channel->sandbox);
        retry_after_break(channel, how, &why);
        channel_tell_jobs(channel, job_on_sandbox_asleep, &why);
        return;
    }
    enum fallback_verdict verdict = weigh_break(channel, how, why.code);
    if (verdict == FALLBACK_UNAVAILABLE)
        channel_mark_unavailable(channel, &why);
    if (verdict == FALLBACK_NO_TERMINAL) {
        on_no_terminal(channel, &why);
    } else if (channel->history.fallback.is_unavailable) {
        /* The next attempt closes it, once the terminal is deleted. */
        bool was_rejected = channel->connection.self_test == SELF_TEST_REJECTED;
        retry_after_break(channel, how, &why);
        if (was_rejected)
            channel_tell_jobs(channel, take_start_back, NULL);
    } else if (account_of(channel)->settings.reconnect_ms == 0 &&
               (was_open || how == BRIDGE_BROKEN)) {
        channel_close(channel, ON_LOST, &why, NULL);
    } else {
        /* A guest that has never answered may soon get the plain path, so its jobs wait for that.
         */
        bool may_fall_back = how == BRIDGE_STALLED && channel->history.proof == PROOF_NONE;
        retry_after_break(channel, how, &why);
        if (!was_open && !may_fall_back)
            channel_tell_jobs(channel, job_on_attempt_failed, &why);
    }
}
