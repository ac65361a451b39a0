/*
 * How fast a channel's jobs send and receive: the link's compression and pace, the receipts that
 * the holder gets, and each job's share.
 */
#include "channel_private.h"
#include "miosafs/base/trace.h"

/* Receipts are activity. Within this time of other input, they prolong that by little. */
#define RECENT_US (2 * G_USEC_PER_SEC)
#define RECENT_TRIPS 6
/* Probes that are later than this, and four round trips, show that the network has slowed. */
#define LAG_US G_USEC_PER_SEC
#define UNSENT_MAX (1024 * 1024)
/* Output that has shrunk more may stop doing so, and what was asked for would then take long. */
#define RATIO_MAX 8
#define CREDIT_WINDOWS 4
#define CREDIT_FIRST ((uint64_t)1024 * 1024)
#define CREDIT_MIN ((uint64_t)64 * 1024)
/* What a channel's sockets share, each way; and its commands, beyond what their windows ask. */
#define SHARED_CREDIT ((uint64_t)32 * 1024 * 1024)

static uint64_t credit_max(const struct channel_job *job) {
    unsigned sharers = job->role == ROLE_SOCKET ? MAX(job->channel->socket_count, 1) : 1;
    return CLAMP(SHARED_CREDIT / sharers, CREDIT_MIN, PACE_WINDOW_MAX);
}

/* Returns the link's window in the job's own bytes. */
static uint64_t steer(const struct channel_job *job, struct stream_flow *flow, uint64_t window) {
    uint64_t plain = window * MAX(flow->plain, 1) / MAX(flow->travelled, 1);
    window = CLAMP(plain, window, MIN(RATIO_MAX * window, PACE_WINDOW_MAX));
    flow->credit = MIN(MAX(CREDIT_WINDOWS * window, CREDIT_FIRST), credit_max(job));
    /* Credit cannot be taken back, and most sockets never need much. */
    if (job->role == ROLE_SOCKET && flow->plain < WIRE_CHUNK)
        flow->credit = MAX(MIN(flow->credit, credit_max(job) / 4), CREDIT_MIN);
    return window;
}

void flow_steer(struct channel_job *job) {
    const struct channel *channel = job->channel;
    struct channel_stream *stream = &job->stream;
    uint64_t told = channel->history.output_window;
    stream->input_window = steer(job, &stream->input, pace_window(&channel->connection.link.pace));
    stream->output_window = steer(job, &stream->output, told ? told : PACE_WINDOW_FIRST);
    /* A log may shrink twentyfold, and be over before its credit could follow. */
    if (job->role == ROLE_COMMAND && channel->connection.link.is_on) {
        uint64_t share = SHARED_CREDIT / (g_hash_table_size(channel->jobs) + 1);
        stream->output.credit = CLAMP(share, stream->output.credit, PACE_WINDOW_MAX);
    }
}

void flow_greet(const struct channel *channel, struct wire_frame *hello) {
    const struct channel_history *history = &channel->history;
    hello->fields[HELLO_RATE] = history->output_rate;
    hello->fields[HELLO_ROUND_TRIP_US] =
        history->output_rate ? (uint64_t)history->round_trip_us : 0;
}

void flow_on_hello(void *context, const struct wire_frame *hello) {
    struct channel *channel = context;
    struct wire_link *link = &channel->connection.link;
    channel->connection.version = hello->fields[HELLO_VERSION];
    link->is_on = channel->connection.version >= WIRE_VERSION_OF_LINK;
    link->pace.rate = channel->history.input_rate;
    link->pace.round_trip_us = link->pace.rate ? channel->history.round_trip_us : 0;
    channel_on_hello(channel, hello->id);
}

void flow_end(struct channel *channel) {
    struct channel_connection *connection = &channel->connection;
    timer_stop(&connection->paced);
    timer_stop(&connection->resting);
    link_finish(&connection->link);
}

void flow_note_answer(struct channel *channel, int64_t *asked_us) {
    struct pace *pace = &channel->connection.link.pace;
    if (*asked_us)
        pace_note_round_trip(pace, g_get_monotonic_time() - *asked_us);
    *asked_us = 0;
    if (pace->has_round_trip)
        channel->history.round_trip_us = pace->round_trip_us;
}

/*
 * A terminal that only prints gets receipts only for a flood that follows input closely. After that
 * the holder goes by the rate that it has. Where that is unknown or has become too high, it may
 * measure once between two inputs.
 */
static bool may_answer(struct channel *channel, const struct wire_frame *probe, int64_t now_us) {
    struct channel_receipts *receipts = &channel->receipts;
    int64_t round_trip_us = channel->history.round_trip_us;
    int64_t recent_us = RECENT_US + RECENT_TRIPS * round_trip_us;
    int64_t transit_us = now_us - (int64_t)(probe->fields[PROBE_SENT_AT] & INT64_MAX / 2);
    int64_t *least_us = &channel->connection.least_transit_us;
    *least_us = *least_us ? MIN(*least_us, transit_us) : transit_us;
    uint64_t state = probe->fields[PROBE_WINDOW_STATE];
    if (state == WINDOW_IS_FULL || state == WINDOW_STAYS_FULL)
        receipts->until_us =
            MAX(receipts->until_us, now_us + recent_us - (clock_ms() - channel->input_at) * 1000);
    if (receipts->has_awaited_output || now_us < receipts->until_us ||
        (state == WINDOW_IS_NEW && channel_has_job(channel, job_waits_for_guest)))
        return true;
    int64_t lag_us = transit_us - *least_us;
    bool is_unknown = state == WINDOW_STAYS_FULL && !channel->history.output_has_filled;
    if (receipts->measured_after == channel->input_at ||
        (!is_unknown && lag_us < LAG_US + 4 * round_trip_us))
        return false;
    trace("receipts sandbox=%s state=measuring", channel->sandbox->facts->id);
    receipts->measured_after = channel->input_at;
    receipts->until_us = now_us + recent_us + MIN(lag_us, 10 * LAG_US);
    return true;
}

static void take_probe(struct channel *channel, const struct wire_frame *probe, int64_t now_us) {
    struct channel_connection *connection = &channel->connection;
    if (may_answer(channel, probe, now_us))
        connection->receipt = pace_receipt(&connection->link.pace, probe, now_us);
    channel->receipts.has_awaited_output = false;
}

static void take_pace(struct channel_history *history, const uint64_t *fields) {
    history->output_rate = MIN(fields[PACE_RATE], PACE_RATE_MAX);
    history->output_window = CLAMP(fields[PACE_WINDOW], WIRE_CHUNK, PACE_WINDOW_MAX);
    history->output_has_filled |= fields[PACE_HAS_FILLED] != 0;
}

bool flow_take(struct channel *channel, struct wire_frame *frame, uint8_t room[COMPRESSION_ROOM]) {
    struct wire_link *link = &channel->connection.link;
    int64_t now_us = g_get_monotonic_time();
    size_t travelled = frame->size;
    if (!link_take(link, frame, WIRE_OUTPUT, now_us, room))
        return false;
    if (frame->type == WIRE_RECEIPT)
        channel->history.input_rate = link->pace.rate;
    else if (frame->type == WIRE_PROBE)
        take_probe(channel, frame, now_us);
    else if (frame->type == WIRE_PACE)
        take_pace(&channel->history, frame->fields);
    struct channel_job *job = g_hash_table_lookup(channel->jobs, &frame->id);
    if (!job)
        return true;
    if (frame->type == WIRE_OUTPUT) {
        stream_flow_note(&job->stream.output, frame->size, travelled);
        channel->receipts.has_awaited_output = job->role != ROLE_TERMINAL && !job->stream.is_held;
        if (job->role == ROLE_TERMINAL)
            channel->receipts.terminal = frame->id;
    }
    flow_note_answer(channel, &job->asked_us);
    flow_steer(job);
    return true;
}

/* It does not count as input, or receipts would keep each other going. */
static void send_receipt(struct channel *channel) {
    struct channel_connection *connection = &channel->connection;
    struct channel_job *terminal = g_hash_table_lookup(channel->jobs, &channel->receipts.terminal);
    if (!connection->receipt.type || bridge_backlog(connection->bridge) >= UNSENT_MAX)
        return;
    g_autoptr(GByteArray) out = g_byte_array_new();
    stream_append_frame(out, &connection->receipt);
    connection->receipt.type = 0;
    if (terminal)
        stream_acknowledge(&terminal->stream, out);
    bridge_write(connection->bridge, out);
}

static void on_paced(void *channel) {
    traffic_send(channel);
}

/* A window that has shrunk may be full of frames that no probe has followed. */
static bool await_room(struct channel *channel) {
    int64_t wait_us = link_wait_us(&channel->connection.link, g_get_monotonic_time());
    if (channel->waiting.length > 0 && !timer_is_running(&channel->connection.paced))
        timer_start(&channel->connection.paced, wait_us / 1000 + 1, on_paced, channel);
    return wait_us > 0;
}

void flow_send(struct channel *channel) {
    send_receipt(channel);
    if (await_room(channel))
        return;
    for (struct channel_job *job; (job = g_queue_peek_tail(&channel->waiting));) {
        flow_forget(job);
        if (job->turn.data)
            g_queue_unlink(&channel->ready, &job->turn);
        job->turn.data = job;
        g_queue_push_head_link(&channel->ready, &job->turn);
    }
}

static void on_rest(void *context) {
    deflater_rest(&((struct channel *)context)->connection.link.deflater);
}

void flow_take_turn(struct channel_job *job, GByteArray *out, bool *is_answered) {
    struct channel *channel = job->channel;
    struct wire_link *link = &channel->connection.link;
    uint64_t deflated = link->deflater.frames;
    bool waits = !stream_send(&job->stream, link, g_get_monotonic_time(), out, is_answered);
    if (waits && !job->waiting.data) {
        job->waiting.data = job;
        g_queue_push_tail_link(&channel->waiting, &job->waiting);
        await_room(channel);
    }
    if (link->deflater.frames != deflated)
        timer_start(&channel->connection.resting, LINK_REST_MS, on_rest, channel);
}

void flow_forget(struct channel_job *job) {
    if (g_steal_pointer(&job->waiting.data))
        g_queue_unlink(&job->channel->waiting, &job->waiting);
}
