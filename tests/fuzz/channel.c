/* The channel's frames, as the mount takes them from a guest and as the holder takes the mount's.
 */
#include "../../src/core/guest/channel/program.h"
#include "../unit/holder_rig.h"
#include "fuzz.h"
#include "miosafs/core/guest/channel/stream.h"

#include <signal.h>
#include <unistd.h>

#define JOBS 3

static void assert_decodes_soundly(const uint8_t *bytes, size_t size) {
    struct wire_frame frame, again;
    size_t used;
    if (wire_decode(bytes, size, &frame, &used) != WIRE_DECODED)
        return;
    g_assert_true(used <= size && frame.size <= WIRE_BYTES_MAX);
    g_autoptr(GByteArray) out = g_byte_array_new();
    stream_append_frame(out, &frame);
    g_assert_true(wire_decode(out->data, out->len, &again, &used) == WIRE_DECODED);
    g_assert_cmpmem(again.fields, sizeof again.fields, frame.fields, sizeof frame.fields);
    g_assert_cmpmem(again.bytes, again.size, frame.bytes, frame.size);
}

static uint8_t take_byte(const char **bytes, size_t *size) {
    if (*size == 0)
        return 0;
    --*size;
    return (uint8_t)*(*bytes)++;
}

/* A search would never hit a CRC, so the input describes frames: each has a type, an id, a number
 * of fields, a byte for each that is small or near a power of two, and a short text. */
static struct wire_frame take_frame(const char **bytes, size_t *size) {
    struct wire_frame frame = {.type = take_byte(bytes, size) | 0x80};
    frame.id = 1 + take_byte(bytes, size) % JOBS;
    for (size_t i = 0, count = take_byte(bytes, size) % (START_DRAINS + 2); i < count; i++) {
        uint8_t code = take_byte(bytes, size);
        frame.fields[i] = code < 128 ? code : ((uint64_t)2 << code % 64) - code / 64 % 2;
    }
    frame.size = take_byte(bytes, size);
    frame.size = MIN(frame.size, *size);
    frame.bytes = *bytes;
    *bytes += frame.size;
    *size -= frame.size;
    return frame;
}

static void assert_marks_are_found(const char *text, size_t size) {
    for (size_t at = 0, used = 1; used > 0; at += used) {
        g_autofree char *words = NULL;
        used = mark_find("nonce", text + at, size - at, &words);
        g_assert_true(used <= size - at && (!words || strlen(words) < MARK_MAX));
        g_assert_true(used > 0 || size - at < 2 * MARK_MAX);
    }
}

static bool take_from_guest(struct channel_stream *stream, struct wire_records *records,
                            struct wire_frame *frame) {
    uint64_t before = stream->received, skipped;
    if (frame->type % 2 == WIRE_STATE % 2)
        return stream_take_state(stream, frame, &skipped) && stream->received == before + skipped;
    if (!stream_take_output(stream, frame))
        return false;
    g_assert_true(stream->received == before + frame->size);
    const uint8_t *bytes = frame->bytes;
    bool is_stderr;
    for (size_t left = frame->size, size; left > 0; bytes += size, left -= size) {
        size = wire_records_next(records, &bytes, &left, &is_stderr);
        g_assert_true(size <= left && (size > 0 || left == 0));
    }
    return true;
}

void fuzz_frames(const char *bytes, size_t size) {
    assert_decodes_soundly((const uint8_t *)bytes, size);
    assert_marks_are_found(bytes, size);
    struct channel_stream stream = {1, pick(1), {.credit = 64}, .output.credit = 64};
    struct wire_link link = {.is_on = pick(1)};
    struct wire_records records = {0};
    g_autoptr(GByteArray) out = g_byte_array_new();
    stream_start(&stream, &(struct wire_frame){.type = WIRE_START}, 1);
    while (size > 0) {
        bool is_answered;
        struct wire_frame frame = take_frame(&bytes, &size);
        stream_queue(&stream, &(struct wire_frame){WIRE_INPUT, .bytes = "typed", .size = 5});
        stream.is_held = pick(3) == 0;
        stream_send(&stream, &link, 1, out, &is_answered);
        if (!take_from_guest(&stream, &records, &frame))
            stream_greet(&stream, out);
        g_assert_true(stream.count - stream.confirmed == stream.unconfirmed.length);
        g_assert_true(stream.phase == PHASE_RUNNING || stream.received <= stream.end);
    }
    stream_finish(&stream);
    link_finish(&link);
}

struct round_trip {
    struct wire_link far;
    const void *bytes;
    size_t size;
};

static void assert_arrives_whole(void *context, const struct wire_frame *sent) {
    struct round_trip *trip = context;
    struct wire_frame frame = *sent;
    uint8_t room[COMPRESSION_ROOM];
    g_assert_true(link_take(&trip->far, &frame, WIRE_OUTPUT, 1, room));
    if (frame.type == WIRE_OUTPUT)
        g_assert_cmpmem(frame.bytes, frame.size, trip->bytes, trip->size);
}

/* The input is deflated data and receipts from the other end; and what this end has to send. */
void fuzz_link(const char *bytes, size_t size) {
    struct wire_link link = {.is_on = true};
    struct round_trip trip = {0};
    for (int64_t now_us = 1; size > 0; now_us += (int64_t)1 << pick(24)) {
        uint8_t room[COMPRESSION_ROOM];
        trip.bytes = bytes;
        trip.size = MIN(size, WIRE_CHUNK);
        link_send(
            &link,
            (struct wire_frame){WIRE_OUTPUT, pick(COMPRESSION_STREAMS), {0}, bytes, trip.size},
            true, now_us, (struct wire_sink){assert_arrives_whole, &trip});
        struct wire_frame frame = take_frame(&bytes, &size);
        frame.type = frame.type % 2 ? WIRE_DEFLATED : WIRE_RECEIPT;
        link.pace.probed = link.pace.sent;
        if (link_take(&link, &frame, WIRE_OUTPUT, now_us, room))
            g_assert_true(frame.size <= WIRE_CHUNK);
        uint64_t window = pace_window(&link.pace);
        g_assert_true(window >= WIRE_CHUNK && window <= PACE_WINDOW_MAX);
        g_assert_true(link_wait_us(&link, now_us) >= 0);
    }
    link_finish(&link);
    link_finish(&trip.far);
}

static void check_sent(struct job_client *client G_GNUC_UNUSED, const struct wire_frame *frame) {
    g_autoptr(GByteArray) out = g_byte_array_new();
    stream_append_frame(out, frame);
    g_assert_true(wire_decode(out->data, out->len, &(struct wire_frame){0}, &(size_t){0}) ==
                  WIRE_DECODED);
}

void fuzz_holder(const char *bytes, size_t size) {
    struct job_client clients[] = {{.id = 1, .send = check_sent}, {.id = 9, .send = check_sent}};
    signal(SIGPIPE, SIG_IGN);
    while (size > 0) {
        struct job_client *client = &clients[take_byte(&bytes, &size) % 2];
        struct wire_frame frame = take_frame(&bytes, &size);
        int earlier_input = rig_input;
        if (!jobs_take_frame(client, &frame))
            jobs_lose_client(client);
        if (rig_input != earlier_input) { /* it prints and ends, so that a close frees it */
            g_assert_true(write(rig_outputs[0], frame.bytes, frame.size) >= 0);
            job_on_reaped(rig_job(client), 0);
        }
        for (struct job *job = NULL; (job = jobs_next(job));) {
            if (job->listener && pick(1))
                rig_serve(&job->sources[0].watch);
        }
        for (size_t turns = pick(3); turns > 0; turns--)
            job_take_turn(client);
    }
    for (uint64_t id = 1; id <= JOBS; id++)
        jobs_take_frame(&clients[0], &(struct wire_frame){.type = WIRE_CLOSE, .id = id});
    g_assert_false(jobs_remain());
    rig_close_ends();
}
