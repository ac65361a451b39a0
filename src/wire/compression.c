#include "miosafs/wire/compression.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define ZLIB_CONST
#include <zlib.h>

/* Keystrokes, their echoes and prompts are smaller. */
#define SMALLEST 128
#define SAMPLES 1024
#define RAW_DEFLATE (-MAX_WBITS)
#define MEMORY_LEVEL 8
#define LEVEL_FIRST 3
#define LEVEL_MAX 6
#define BATCH_SIZE (128 * 1024)
#define BATCH_SLACK_US 5000
/* A busy network lets the window fill about five times in a round trip. */
#define BUSY_FILLS 3
#define BATCHES_BEFORE_TRIAL 3
#define TRIAL_TRIPS 3
#define TRIAL_SLACK_US 20000
#define TRIAL_EVERY_US 5000000

/* Each frame ends in a flush, and each flush in these bytes, which therefore do not travel. */
static const uint8_t flush_end[] = {0, 0, 0xff, 0xff};

/* Among random bytes, one pair in 256 is equal. Deflating those would take long and gain nothing.
 */
static bool looks_random(const uint8_t *bytes, size_t size) {
    uint16_t seen[256] = {0};
    size_t step = size / SAMPLES | 1, count = 0, equal_pairs = 0;
    for (size_t at = 0; at < size; at += step, count++)
        equal_pairs += seen[bytes[at]]++;
    return equal_pairs < count * count / 400 + 16;
}

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static bool network_is_faster(struct deflater *deflater, const struct pace *pace, int64_t now_us) {
    if (deflater->level == 1 && deflater->speed && pace->rate > deflater->speed / 2) {
        deflater->trial_at_us = 0;
        return true;
    }
    return deflater->trial_at_us &&
           now_us - deflater->trial_at_us < TRIAL_TRIPS * pace->round_trip_us + TRIAL_SLACK_US;
}

/*
 * The best level is the highest that keeps the network busy. If none does, the rate that has been
 * measured is only the processor's, and plain frames must show the network's.
 */
static void choose_level(struct deflater *deflater, const struct pace *pace, int64_t now_us) {
    uint64_t fills = pace->fills - deflater->batch.fills_before;
    int64_t load_percent = 100 * deflater->batch.elapsed_us / (now_us - deflater->batch.began_us);
    bool is_behind = fills < BUSY_FILLS && load_percent > (fills ? 60 : 30);
    int level = deflater->level;
    if (level == 1)
        deflater->speed = pace_rate_of(deflater->batch.plain, deflater->batch.processor_us);
    deflater->batches_behind = is_behind && level == 1 ? deflater->batches_behind + 1 : 0;
    if (deflater->batches_behind >= BATCHES_BEFORE_TRIAL &&
        (!deflater->trial_at_us || now_us - deflater->trial_at_us > TRIAL_EVERY_US))
        deflater->trial_at_us = now_us;
    if (is_behind)
        level -= fills ? 1 : 2;
    else if (fills >= BUSY_FILLS && load_percent < 50)
        level += load_percent < 25 ? 2 : 1;
    else if (load_percent < 3)
        level++;
    deflater->level = MAX(MIN(level, LEVEL_MAX), 1);
    deflater->batch.plain = 0;
}

/* The job's own, or else the one that has been unused for longest. */
static struct compression_stream *stream_for(struct deflater *deflater, uint64_t job) {
    struct compression_stream *oldest = deflater->streams;
    for (size_t i = 0; i < COMPRESSION_STREAMS; i++) {
        struct compression_stream *stream = &deflater->streams[i];
        if (stream->zlib && stream->job == job)
            return stream;
        if (stream->used < oldest->used)
            oldest = stream;
    }
    return oldest;
}

static bool begin_deflating(struct compression_stream *stream, int level) {
    if (stream->zlib)
        return deflateReset(stream->zlib) == Z_OK;
    z_stream *zlib = calloc(1, sizeof *zlib);
    if (zlib && deflateInit2(zlib, level, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL,
                             Z_DEFAULT_STRATEGY) == Z_OK)
        stream->zlib = zlib;
    else
        free(zlib);
    return stream->zlib != NULL;
}

void deflater_apply(struct deflater *deflater, struct wire_frame *frame, const struct pace *pace,
                    int64_t now_us, uint8_t room[COMPRESSION_ROOM]) {
    assert((frame->type == WIRE_INPUT || frame->type == WIRE_OUTPUT) && frame->size <= WIRE_CHUNK);
    if (frame->size < SMALLEST || network_is_faster(deflater, pace, now_us) ||
        looks_random(frame->bytes, frame->size))
        return;
    deflater->level = deflater->level ? deflater->level : LEVEL_FIRST;
    struct compression_stream *stream = stream_for(deflater, frame->id);
    bool begins = !stream->zlib || stream->job != frame->id;
    if (begins && !begin_deflating(stream, deflater->level))
        return;
    stream->job = frame->id;
    stream->used = ++deflater->frames;
    room[0] = (uint8_t)((stream - deflater->streams) | (begins ? WIRE_DEFLATED_BEGINS : 0));

    if (deflater->batch.plain == 0) {
        deflater->batch.fills_before = pace->fills;
        deflater->batch.began_us = now_us;
        deflater->batch.elapsed_us = deflater->batch.processor_us = 0;
    }
    deflater->batch.elapsed_us -= read_clock_us(CLOCK_MONOTONIC);
    deflater->batch.processor_us -= read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    z_stream *zlib = stream->zlib;
    zlib->next_out = room + 1;
    zlib->avail_out = COMPRESSION_ROOM - 1;
    deflateParams(zlib, deflater->level, Z_DEFAULT_STRATEGY);
    zlib->next_in = frame->bytes;
    zlib->avail_in = (uInt)frame->size;
    deflate(zlib, Z_SYNC_FLUSH);
    assert(zlib->avail_in == 0 && zlib->avail_out > 0);
    size_t size = (size_t)(zlib->next_out - room) - sizeof flush_end;

    deflater->batch.processor_us += read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    deflater->batch.elapsed_us += read_clock_us(CLOCK_MONOTONIC);
    if ((deflater->batch.plain += frame->size) >= BATCH_SIZE &&
        now_us - deflater->batch.began_us > pace->round_trip_us + BATCH_SLACK_US)
        choose_level(deflater, pace, now_us);
    frame->type = WIRE_DEFLATED;
    frame->bytes = room;
    frame->size = size;
}

static void end_streams(struct compression_stream *streams, int (*end)(z_stream *)) {
    for (size_t i = 0; i < COMPRESSION_STREAMS; i++) {
        if (streams[i].zlib)
            end(streams[i].zlib);
        free(streams[i].zlib);
        streams[i] = (struct compression_stream){0};
    }
}

void deflater_rest(struct deflater *deflater) {
    end_streams(deflater->streams, deflateEnd);
    deflater->batch.plain = 0;
}

void inflater_finish(struct inflater *inflater) {
    end_streams(inflater->streams, inflateEnd);
}

static bool begin_inflating(struct compression_stream *stream) {
    if (stream->zlib)
        return inflateReset(stream->zlib) == Z_OK;
    z_stream *zlib = calloc(1, sizeof *zlib);
    if (zlib && inflateInit2(zlib, RAW_DEFLATE) == Z_OK)
        stream->zlib = zlib;
    else
        free(zlib);
    return stream->zlib != NULL;
}

static bool inflate_all(z_stream *zlib, const uint8_t *bytes, size_t size) {
    zlib->next_in = bytes;
    zlib->avail_in = (uInt)size;
    return inflate(zlib, Z_SYNC_FLUSH) == Z_OK && zlib->avail_in == 0;
}

bool inflater_apply(struct inflater *inflater, struct wire_frame *frame,
                    uint8_t room[COMPRESSION_ROOM]) {
    const uint8_t *bytes = frame->bytes;
    if (frame->size < 2 || frame->size > COMPRESSION_ROOM ||
        (bytes[0] & ~WIRE_DEFLATED_BEGINS) >= COMPRESSION_STREAMS)
        return false;
    struct compression_stream *stream = &inflater->streams[bytes[0] & ~WIRE_DEFLATED_BEGINS];
    if (bytes[0] & WIRE_DEFLATED_BEGINS ? !begin_inflating(stream)
                                        : !stream->zlib || stream->job != frame->id)
        return false;
    stream->job = frame->id;
    z_stream *zlib = stream->zlib;
    zlib->next_out = room;
    zlib->avail_out = WIRE_CHUNK + 1;
    if (!inflate_all(zlib, bytes + 1, frame->size - 1) ||
        !inflate_all(zlib, flush_end, sizeof flush_end))
        return false;
    frame->bytes = room;
    frame->size = (size_t)(zlib->next_out - room);
    bool is_between_blocks = zlib->data_type & 128;
    return is_between_blocks && frame->size <= WIRE_CHUNK;
}
