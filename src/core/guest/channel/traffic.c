/* A channel's frames: whose turn it is to send, and to whom each that arrives belongs. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

/* Frames are made as late as can be, so that a keystroke queues behind few. */
#define UNSENT_MAX (64 * 1024)
#define ORPHAN_MS (15 * 60 * 1000)
#define KEEP_AWAKE_MIN_MS 200
#define KEEP_AWAKE_MAX_MS 1000

/* Nothing switches it off again, as that would be input. */
static void append_feed(struct channel *channel, GByteArray *out) {
    if (!channel->feed || channel->connection.is_fed)
        return;
    channel->connection.is_fed = true;
    stream_append_frame(out, &(struct wire_frame){.type = WIRE_FEED});
}

GByteArray *traffic_greeting(struct channel *channel) {
    const struct account_settings *settings = &channel->sandbox->account->settings;
    const char *id = channel->sandbox->facts->id;
    GByteArray *out = g_byte_array_new();
    struct wire_frame hello = {
        WIRE_HELLO, channel->id,
        .fields = {
            [HELLO_VERSION] = WIRE_VERSION,
            [HELLO_GENERATION] = ++channel->generation,
            [HELLO_GRACE_MS] = (uint64_t)settings->reconnect_ms,
            [HELLO_ORPHAN_MS] = (uint64_t)MAX(ORPHAN_MS, settings->reconnect_ms),
            [HELLO_IS_SWEPT] = sandbox_runtime(channel->sandbox)->exec_kills_processes,
            [HELLO_SANDBOX] = (uint64_t)1 << 32 | wire_crc(0, id, strlen(id)),
        }};
    flow_greet(channel, &hello);
    stream_append_frame(out, &hello);
    queries_append(channel, true, out);
    append_feed(channel, out);
    GHashTableIter all;
    g_hash_table_iter_init(&all, channel->jobs);
    for (void *job; g_hash_table_iter_next(&all, NULL, &job);) {
        stream_greet(&((struct channel_job *)job)->stream, out);
        job_offer_turn(job);
    }
    return out;
}

static void on_no_answer(void *context) {
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "check the network", "the guest stopped answering");
    channel_on_break(context, BRIDGE_STALLED, &fault);
}

static void write_frames(struct channel *channel, const GByteArray *out, bool is_answered) {
    if (out->len == 0)
        return;
    assert(channel->state == CHANNEL_OPEN);
    channel->input_at = clock_ms();
    bridge_write(channel->connection.bridge, out);
    if (is_answered)
        silence_watch(channel, out->len);
    if (is_answered && !timer_is_running(&channel->connection.answer_deadline))
        timer_start(&channel->connection.answer_deadline,
                    channel->sandbox->account->settings.timeout_ms, on_no_answer, channel);
}

/* The second frame makes up for bytes that a terminal drops from the first. */
static void append_self_test(struct channel *channel, GByteArray *out) {
    uint8_t pattern[WIRE_PATTERN_SIZE];
    wire_pattern(pattern);
    stream_append_frame(out, &(struct wire_frame){WIRE_PING, channel->id, .bytes = pattern,
                                                  .size = sizeof pattern});
    stream_append_frame(out, &(struct wire_frame){WIRE_PING, .bytes = pattern, .size = 64});
    channel->connection.self_test = SELF_TEST_SENT;
    channel->connection.tested_us = g_get_monotonic_time();
}

/*
 * A start that is in doubt cannot take the plain path. So once a connection has failed, starts wait
 * for the test, except that of a shell which nobody has used.
 */
static bool may_follow_self_test(const struct channel *channel, const struct channel_job *job) {
    return (channel->history.fallback.strikes == 0 && !channel->history.fallback.given_at) ||
           (job->role == ROLE_TERMINAL && job->keeping == KEEPING_NEVER);
}

static void take_turn(struct channel *channel, struct channel_job *job, GByteArray *out,
                      bool *is_answered) {
    job_check(job);
    bool starts = job->state == JOB_QUEUED;
    if (starts && job->version > channel->connection.version) {
        struct fault fault;
        fault_set(&fault, ENOTSUP, "it ends once it has no kept work, and no older mount uses it",
                  "the miosafs-guest that runs in the sandbox is too old for this");
        job_fail_soon(job, &fault);
        return;
    }
    if (starts && channel->history.proof != PROOF_SELF_TEST) {
        if (channel->connection.self_test == SELF_TEST_NONE)
            append_self_test(channel, out);
        *is_answered = true;
        if (!may_follow_self_test(channel, job))
            return;
    }
    if (!channel->remote && (starts || job->keeping == KEEPING_EARLIER))
        channel->remote =
            remote_announce(channel->sandbox, REMOTE_JOBS, text_of_id(channel->id).text);
    if (starts) {
        job_set_state(job, JOB_STARTING);
        job->epoch = channel->epoch;
        job->version = channel->connection.version;
        job->asked_us = g_get_monotonic_time();
        job_await_answer(job);
    }
    guint before = out->len;
    flow_take_turn(job, out, is_answered);
    if (out->len > before)
        job_offer_turn(job);
}

void traffic_send(struct channel *channel) {
    if (channel->state != CHANNEL_OPEN)
        return;
    flow_send(channel);
    for (size_t backlog; (backlog = bridge_backlog(channel->connection.bridge)) < UNSENT_MAX;) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        bool is_answered = queries_append(channel, false, out);
        append_feed(channel, out);
        for (GList *turn;
             backlog + out->len < UNSENT_MAX && (turn = g_queue_pop_head_link(&channel->ready));)
            take_turn(channel, g_steal_pointer(&turn->data), out, &is_answered);
        write_frames(channel, out, is_answered);
        if (channel->ready.length == 0)
            return;
    }
}

void traffic_ping(struct channel *channel) {
    g_autoptr(GByteArray) out = g_byte_array_new();
    if (bridge_backlog(channel->connection.bridge) < UNSENT_MAX)
        stream_append_frame(out, &(struct wire_frame){.type = WIRE_PING});
    trace("ping sandbox=%s", channel->sandbox->facts->id);
    write_frames(channel, out, true);
}

static int64_t time_to_ping_ms(const struct channel *channel) {
    struct awake_facts facts = channel_awake_facts(channel);
    return awake_ping_due_ms(&facts);
}

/* Output is no activity, so a running command needs some input. */
static void on_keep_awake(void *context) {
    struct channel *channel = context;
    if (channel->state != CHANNEL_OPEN || !channel_has_job(channel, job_keeps_awake))
        return;
    if (time_to_ping_ms(channel) <= 0)
        traffic_ping(channel);
    traffic_keep_awake(channel);
}

/* It looks each second, as the sandbox's limit may change at any time. */
void traffic_keep_awake(struct channel *channel) {
    if (channel->state == CHANNEL_OPEN && !timer_is_running(&channel->keep_awake))
        timer_start(&channel->keep_awake,
                    CLAMP(time_to_ping_ms(channel), KEEP_AWAKE_MIN_MS, KEEP_AWAKE_MAX_MS),
                    on_keep_awake, channel);
}

static void pass_self_test(struct channel *channel) {
    channel->connection.self_test = SELF_TEST_NONE;
    flow_note_answer(channel, &channel->connection.tested_us);
    channel->history.proof = PROOF_SELF_TEST;
    GHashTableIter all;
    g_hash_table_iter_init(&all, channel->jobs);
    for (void *job; g_hash_table_iter_next(&all, NULL, &job);)
        job_offer_turn(job);
}

static void take_sample(struct channel *channel, const struct wire_frame *frame) {
    if (frame->type == WIRE_HEALTH) {
        g_bytes_unref(channel->health);
        channel->health = g_bytes_new(frame->bytes, MIN(frame->size, WIRE_SAMPLE_MAX));
        channel->health_at = clock_ms();
    } else if (channel->feed) {
        channel->feed->sample(channel->sandbox, frame->bytes, frame->size);
    }
}

static bool on_frame(void *context, struct wire_frame *frame) {
    struct channel *channel = context;
    uint8_t room[COMPRESSION_ROOM];
    if (!flow_take(channel, frame, room))
        return false;
    if (frame->type == WIRE_SAMPLE || frame->type == WIRE_HEALTH) {
        take_sample(channel, frame); /* it does not show that input arrives */
        return true;
    }
    bool is_testing = channel->connection.self_test == SELF_TEST_SENT;
    if (frame->type == WIRE_DAMAGED) {
        if (is_testing)
            channel->connection.self_test = SELF_TEST_REJECTED;
        return false;
    }
    if (is_testing && frame->type == WIRE_PING && frame->id == channel->id &&
        wire_has_pattern(frame))
        pass_self_test(channel);
    if (channel->connection.self_test == SELF_TEST_NONE)
        timer_stop(&channel->connection.answer_deadline);
    if (!queries_take_frame(channel, frame))
        return false;
    struct channel_job *job = g_hash_table_lookup(channel->jobs, &frame->id);
    if (!job)
        return true;
    job_check(job);
    job_ref(job);
    uint64_t before = job->stream.received + job->stream.confirmed;
    catch_up_follow(job, frame);
    bool is_sound = job_take_frame(job, frame);
    /* Progress makes this connection a success, however soon it breaks. */
    if (is_sound && job->stream.received + job->stream.confirmed > before &&
        channel->state == CHANNEL_OPEN) {
        channel->connection.has_progressed = true;
        channel->retry.failures = 0;
    }
    job_unref(job);
    return is_sound;
}

static void on_may_send(void *channel) {
    traffic_send(channel);
}

const struct bridge_events traffic_events = {flow_on_hello, on_frame, on_may_send,
                                             channel_on_break};
