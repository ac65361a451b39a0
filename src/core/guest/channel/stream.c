#include "miosafs/core/guest/channel/stream.h"

#include <assert.h>

/* A program that does not read is sent no more than this, beyond what is on its way. */
#define QUEUED_MAX ((uint64_t)512 * 1024)
#define ACKNOWLEDGE_EVERY ((uint64_t)256 * 1024)
#define FENCE 0 /* in place of a type */
#define OFFSET_MAX ((uint64_t)1 << 60)
#define FLOW_MEMORY ((uint64_t)256 * 1024)

/* Once it is counted, `bytes` is the whole frame, except for input. */
struct stream_piece {
    uint8_t type;
    uint64_t value, rows, number;
    GByteArray *bytes;
    size_t cost;
};

static void free_piece(void *memory) {
    g_autofree struct stream_piece *piece = memory;
    g_byte_array_unref(piece->bytes);
}

void stream_append_frame(GByteArray *out, const struct wire_frame *frame) {
    guint start = out->len;
    g_byte_array_set_size(out, start + (guint)wire_encoded_size(frame));
    wire_encode(frame, out->data + start);
}

void stream_flow_note(struct stream_flow *flow, size_t plain, size_t travelled) {
    flow->plain += plain;
    flow->travelled += travelled;
    if (flow->plain > FLOW_MEMORY || flow->travelled > FLOW_MEMORY) {
        flow->plain /= 2;
        flow->travelled /= 2;
    }
}

static void check_stream(const struct channel_stream *stream G_GNUC_UNUSED) {
    assert(stream->count - stream->confirmed == stream->unconfirmed.length);
    assert(stream->unconfirmed.length > 0 || (stream->in_flight == 0 && !stream->resend));
    assert((stream->unsent.length == stream->fences) == (stream->backlog == 0));
    assert(stream->acknowledged <= stream->received);
}

static void count_piece(struct channel_stream *stream, struct stream_piece *piece) {
    piece->number = stream->count++;
    g_queue_push_tail(&stream->unconfirmed, piece);
    stream->in_flight += piece->cost;
    if (!stream->resend)
        stream->resend = stream->unconfirmed.tail;
}

static void count_frame(struct channel_stream *stream, struct wire_frame *frame, size_t cost) {
    frame->id = stream->id;
    frame->fields[COUNTED_NUMBER] = stream->count;
    struct stream_piece piece = {frame->type, .bytes = g_byte_array_new(), .cost = cost};
    stream_append_frame(piece.bytes, frame);
    count_piece(stream, g_memdup2(&piece, sizeof piece));
}

static uint64_t wanted_limit(const struct channel_stream *stream) {
    /* Its last output is not held back, so that its end shows. */
    bool is_finishing =
        stream->phase != PHASE_RUNNING && stream->end - stream->received <= STREAM_OVERDRAFT_MAX;
    if (stream->is_terminal && (!stream->is_held || is_finishing))
        return WIRE_NO_LIMIT;
    if (stream->is_terminal)
        return MIN(stream->limit, stream->received);
    if (is_finishing)
        return MAX(stream->limit, stream->end);
    if (stream->is_held)
        return MAX(stream->limit, stream->held_limit);
    uint64_t limit = stream->received + stream->output.credit;
    return stream->limit >= limit - stream->output.credit / 16 ? stream->limit : limit;
}

void stream_start(struct channel_stream *stream, struct wire_frame *start, uint64_t token) {
    start->fields[START_TOKEN] = stream->token = token;
    start->fields[START_LIMIT] = stream->limit = wanted_limit(stream);
    count_frame(stream, start, 0);
}

void stream_finish(struct channel_stream *stream) {
    g_queue_clear_full(&stream->unsent, free_piece);
    g_queue_clear_full(&stream->unconfirmed, free_piece);
    stream->resend = NULL;
    stream->backlog = stream->in_flight = stream->fences = 0;
}

void stream_take_over(struct channel_stream *stream, uint64_t token) {
    stream_finish(stream);
    *stream = (struct channel_stream){
        stream->id,
        stream->is_terminal,
        stream->input,
        stream->output,
        stream->input_window,
        stream->output_window,
        token,
        STREAM_TAKING,
        .attach_is_due = true,
        .received = stream->received,
        .limit = stream->received,
    };
}

void stream_queue(struct channel_stream *stream, const struct wire_frame *frame) {
    const guint8 *bytes = frame->bytes;
    size_t left = frame->size;
    do {
        struct stream_piece *piece = g_queue_peek_tail(&stream->unsent);
        if (!piece || piece->type != frame->type || piece->bytes->len == WIRE_CHUNK) {
            piece = g_new(struct stream_piece, 1);
            *piece = (struct stream_piece){frame->type, .bytes = g_byte_array_new()};
            g_queue_push_tail(&stream->unsent, piece);
            stream->backlog += WIRE_INPUT_COST;
        }
        size_t size = MIN(left, WIRE_CHUNK - piece->bytes->len);
        if (size > 0)
            g_byte_array_append(piece->bytes, bytes + frame->size - left, (guint)size);
        piece->value = frame->fields[COUNTED_VALUE];
        piece->rows = frame->fields[COUNTED_ROWS];
        stream->backlog += size;
        left -= size;
    } while (left > 0);
}

void stream_add_fence(struct channel_stream *stream) {
    struct stream_piece fence = {FENCE, .bytes = g_byte_array_new()};
    g_queue_push_tail(&stream->unsent, g_memdup2(&fence, sizeof fence));
    stream->fences++;
}

void stream_lift_fence(struct channel_stream *stream) {
    assert(stream->fences > 0);
    GList *link = stream->unsent.head;
    while (((struct stream_piece *)link->data)->type != FENCE)
        link = link->next;
    free_piece(link->data);
    g_queue_delete_link(&stream->unsent, link);
    stream->fences--;
}

void stream_send_urgent(struct channel_stream *stream, enum wire_type type, uint64_t value) {
    count_frame(stream, &(struct wire_frame){(uint8_t)type, .fields[COUNTED_VALUE] = value}, 0);
}

static struct stream_piece *next_to_count(struct channel_stream *stream) {
    struct stream_piece *piece = g_queue_peek_head(&stream->unsent);
    uint64_t credit = stream->input.credit;
    bool must_wait = !piece || piece->type == FENCE || stream->in_flight >= credit ||
                     stream->queued + stream->in_flight >= credit + MIN(QUEUED_MAX, 2 * credit);
    return must_wait ? NULL : piece;
}

static void count_input(struct channel_stream *stream) {
    struct stream_piece *piece = g_queue_pop_head(&stream->unsent);
    piece->cost = piece->bytes->len + WIRE_INPUT_COST;
    stream->backlog -= piece->cost;
    if (piece->type == WIRE_INPUT) {
        count_piece(stream, piece);
        return;
    }
    count_frame(
        stream,
        &(struct wire_frame){
            piece->type, .fields = {[COUNTED_VALUE] = piece->value, [COUNTED_ROWS] = piece->rows}},
        piece->cost);
    free_piece(piece);
}

static void put(void *out, const struct wire_frame *frame) {
    stream_append_frame(out, frame);
}

/* Only input is compressed: a START has the variables. */
static void send_piece(struct channel_stream *stream, struct wire_link *link, int64_t now_us,
                       GByteArray *out) {
    const struct stream_piece *piece = stream->resend->data;
    const GByteArray *bytes = piece->bytes;
    stream->resend = stream->resend->next;
    if (piece->type != WIRE_INPUT) {
        g_byte_array_append(out, bytes->data, bytes->len);
        return;
    }
    struct wire_frame frame = {WIRE_INPUT, stream->id, {piece->number}, bytes->data, bytes->len};
    stream_flow_note(&stream->input, bytes->len,
                     link_send(link, frame, true, now_us, (struct wire_sink){put, out}));
}

static bool has_room(struct channel_stream *stream, const struct stream_piece *piece,
                     const struct wire_link *link, int64_t now_us) {
    if (piece->type != WIRE_INPUT)
        return true;
    bool is_open = link_wait_us(link, now_us) == 0;
    if (!is_open && stream->express + piece->bytes->len > LINK_EXPRESS_MAX)
        return false;
    stream->express = is_open ? 0 : stream->express + piece->bytes->len;
    return true;
}

static void append_position(struct channel_stream *stream, bool attaches, GByteArray *out) {
    struct wire_frame frame = {.type = attaches ? WIRE_ATTACH : WIRE_WINDOW, .id = stream->id};
    frame.fields[ATTACH_OFFSET] = stream->acknowledged = stream->received;
    frame.fields[ATTACH_LIMIT] = stream->limit = wanted_limit(stream);
    if (attaches) {
        frame.fields[ATTACH_TOKEN] = stream->token;
        frame.fields[ATTACH_TAKES] = stream->state == STREAM_TAKING;
        stream->attach_is_due = stream->has_missed = false;
    }
    stream_append_frame(out, &frame);
}

void stream_greet(struct channel_stream *stream, GByteArray *out) {
    if (stream->state == STREAM_UNKNOWN)
        return;
    if (stream->state == STREAM_FLOWING)
        stream->state = STREAM_RESUMING;
    stream->resend = stream->unconfirmed.head;
    append_position(stream, true, out);
}

void stream_acknowledge(struct channel_stream *stream, GByteArray *out) {
    if (stream->state == STREAM_FLOWING && !stream->has_missed &&
        stream->received - stream->acknowledged >= ACKNOWLEDGE_EVERY)
        append_position(stream, false, out);
}

bool stream_send(struct channel_stream *stream, struct wire_link *link, int64_t now_us,
                 GByteArray *out, bool *is_answered) {
    check_stream(stream);
    if (stream->attach_is_due || (stream->has_missed && wanted_limit(stream) != stream->limit)) {
        append_position(stream, true, out);
        *is_answered = true;
    }
    if (stream->state == STREAM_TAKING || stream->state == STREAM_RESUMING)
        return true;
    stream->state = STREAM_FLOWING;
    const struct stream_piece *piece =
        stream->resend ? stream->resend->data : next_to_count(stream);
    bool sends = piece && has_room(stream, piece, link, now_us);
    if (sends) {
        if (!stream->resend)
            count_input(stream);
        send_piece(stream, link, now_us, out);
        *is_answered = true;
    }
    if (wanted_limit(stream) != stream->limit)
        append_position(stream, false, out);
    else if (sends)
        stream_acknowledge(stream, out);
    return sends || !piece;
}

bool stream_is_unconfirmed(const struct channel_stream *stream) {
    const struct stream_piece *first =
        stream->unconfirmed.head ? stream->unconfirmed.head->data : NULL;
    return first && first->type == WIRE_START && stream->received == 0;
}

void stream_start_again(struct channel_stream *stream) {
    stream->state = STREAM_UNKNOWN;
    stream->resend = stream->unconfirmed.head;
}

bool stream_take_state(struct channel_stream *stream, const struct wire_frame *frame,
                       uint64_t *skipped) {
    const uint64_t *fields = frame->fields;
    *skipped = 0;
    if (stream->state == STREAM_TAKING) /* it is left from an earlier attachment */
        return true;
    bool has_ended = stream->phase != PHASE_RUNNING;
    /* The guest's disk may have less than came from an earlier holder. */
    uint64_t end = MAX(fields[STATE_END], fields[STATE_LOSS] ? stream->received : 0);
    if (stream->state == STREAM_UNKNOWN || fields[STATE_COUNT] > stream->count ||
        fields[STATE_COUNT] < stream->confirmed || fields[STATE_QUEUED] > WIRE_INPUT_MAX ||
        end > OFFSET_MAX || end < stream->received || fields[STATE_FIRST] > end ||
        fields[STATE_PHASE] > PHASE_NO_ROOM ||
        (has_ended && (end != stream->end || fields[STATE_PHASE] != stream->phase)))
        return false;
    for (; stream->confirmed < fields[STATE_COUNT]; stream->confirmed++) {
        if (stream->resend == stream->unconfirmed.head)
            stream->resend = stream->resend->next;
        struct stream_piece *piece = g_queue_pop_head(&stream->unconfirmed);
        stream->in_flight -= piece->cost;
        free_piece(piece);
    }
    stream->state = STREAM_FLOWING;
    stream->queued = (size_t)fields[STATE_QUEUED];
    stream->phase = (enum wire_phase)fields[STATE_PHASE];
    stream->is_input_closed = fields[STATE_IS_INPUT_CLOSED] != 0;
    stream->left_output_open = fields[STATE_LEFT_OPEN] != 0;
    stream->lacked_memory = fields[STATE_LACKED_MEMORY] != 0;
    stream->code = fields[STATE_CODE];
    stream->loss = (enum wire_loss)MIN(fields[STATE_LOSS], LOSS_COPIED);
    stream->end = end;
    *skipped = fields[STATE_FIRST] - MIN(fields[STATE_FIRST], stream->received);
    stream->received += *skipped;
    check_stream(stream);
    return true;
}

bool stream_take_output(struct channel_stream *stream, struct wire_frame *frame) {
    uint64_t offset = frame->fields[OUTPUT_OFFSET], end = stream->received + frame->size;
    /* What a terminal sent before it heard of a hold, beyond the overdraft, is asked for again. */
    bool overdraws = end > stream->limit && end - stream->limit > STREAM_OVERDRAFT_MAX;
    if (stream->state != STREAM_FLOWING || offset != stream->received || overdraws) {
        stream->has_missed |= overdraws;
        frame->size = 0;
        return true;
    }
    if ((!stream->is_terminal && end > stream->limit) ||
        (stream->phase != PHASE_RUNNING && end > stream->end))
        return false;
    stream->received = end;
    return true;
}

bool stream_is_complete(const struct channel_stream *stream) {
    return stream->phase != PHASE_RUNNING && stream->received == stream->end;
}
