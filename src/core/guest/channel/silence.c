/*
 * Tells a connection that has died silently from a slow link or a busy guest. The service itself
 * answers a WebSocket's ping, however busy the guest is. A request on a new connection then waits
 * in the same queues as that ping. So if its answer comes and the ping's does not, the fault is the
 * old connection's. If no answer comes, a new one would not help.
 */
#include "channel_private.h"
#include "miosafs/base/trace.h"

#include <errno.h>

#define STEP_MS 600
#define DOUBLINGS_MAX 5
/* The holder answers only whole frames, and a slow link takes its time over a large one. */
#define SLOW_BYTES_PER_MS 100

static bool waits_for_answer(const struct channel_job *job) {
    return job->role == ROLE_FILES ? job_waits_for_guest(job)
                                   : job->stream.confirmed < job->stream.count;
}

/* Each false alarm doubles it, as does each verdict that led to no progress. */
static int64_t step_ms(const struct channel *channel) {
    int doublings = channel->connection.silence.false_alarms +
                    (channel->connection.has_progressed ? 0 : channel->history.silent_breaks);
    return MAX(STEP_MS, channel->history.round_trip_us * 3 / 2000) << MIN(doublings, DOUBLINGS_MAX);
}

static void on_step(void *context);

static void enter(struct channel *channel, enum silence_state state, int64_t wait_ms) {
    static const char *const names[] = {"listening", "pinged", "comparing", "outrun"};
    struct channel_silence *silence = &channel->connection.silence;
    if (state != silence->state)
        trace("silence sandbox=%s state=%s", channel->sandbox->facts->id, names[state]);
    silence->state = state;
    if (state == SILENCE_LISTENING)
        silence->since = clock_ms();
    if (state != SILENCE_COMPARING)
        timer_start(&silence->step, wait_ms, on_step, channel);
}

static void on_compared(struct waiter *waiter, const struct fault *fault) {
    struct channel *channel = CONTAINER_OF(waiter, struct channel, connection.silence.compared);
    if (!fault)
        enter(channel, SILENCE_OUTRUN,
              MAX(step_ms(channel), channel->connection.silence.sending_until - clock_ms()));
    else if (fault->code == EHOSTUNREACH) /* during an outage, asking sends nothing */
        enter(channel, SILENCE_PINGED, step_ms(channel));
    else
        enter(channel, SILENCE_LISTENING, channel->sandbox->account->settings.timeout_ms);
}

/* The question is the gate's own, which the next connection then need not ask. */
static void compare(struct channel *channel) {
    struct channel_silence *silence = &channel->connection.silence;
    enter(channel, SILENCE_COMPARING, 0);
    api_doubt_connections(channel->sandbox->account->api, silence->since);
    silence->compared.wake = on_compared;
    sandbox_refresh(channel->sandbox, 0, true, &silence->compared);
}

static void give_up(struct channel *channel) {
    struct channel_history *history = &channel->history;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "check the network", "the channel's connection fell silent");
    history->silent_breaks =
        channel->connection.has_progressed ? 0 : MIN(history->silent_breaks + 1, DOUBLINGS_MAX);
    channel_on_break(channel, BRIDGE_BROKEN, &fault);
}

static void on_step(void *context) {
    struct channel *channel = context;
    const struct channel_connection *connection = &channel->connection;
    if (!timer_is_running(&connection->answer_deadline) &&
        !channel_has_job(channel, waits_for_answer))
        return;
    if (bridge_silence_ms(connection->bridge) < clock_ms() - connection->silence.since) {
        channel->connection.silence.false_alarms += connection->silence.state == SILENCE_OUTRUN;
        enter(channel, SILENCE_LISTENING, step_ms(channel));
    } else if (connection->silence.state == SILENCE_LISTENING) {
        bridge_ping(connection->bridge);
        enter(channel, SILENCE_PINGED, step_ms(channel));
    } else if (connection->silence.state == SILENCE_PINGED) {
        compare(channel);
    } else {
        give_up(channel);
    }
}

void silence_watch(struct channel *channel, size_t sent_size) {
    const struct account_settings *settings = &channel->sandbox->account->settings;
    struct channel_silence *silence = &channel->connection.silence;
    silence->sending_until =
        MAX(silence->sending_until, clock_ms() + (int64_t)sent_size / SLOW_BYTES_PER_MS);
    /* With less time to reconnect, a wrong verdict could end jobs that patience would save. */
    if (!timer_is_running(&silence->step) && !silence->compared.list &&
        settings->reconnect_ms >= settings->timeout_ms)
        enter(channel, SILENCE_LISTENING, step_ms(channel));
}

void silence_stop(struct channel *channel) {
    timer_stop(&channel->connection.silence.step);
    waiter_leave(&channel->connection.silence.compared);
}
