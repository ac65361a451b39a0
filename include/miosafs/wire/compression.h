/*
 * Compresses the jobs' input or output on one connection. A job's frames go into a deflate stream
 * of its own, so they share their context, and no other job's text can reveal them. There are only
 * a few streams, which go to the jobs that last had bulk. A new connection begins them anew, so
 * nothing that counts a job's frames or bytes knows of this.
 */
#pragma once

#include "miosafs/wire/pace.h"

#define COMPRESSION_STREAMS 4
/* Data that does not shrink grows by less than this. */
#define COMPRESSION_ROOM (WIRE_CHUNK + 512)

struct compression_stream {
    uint64_t job, used; /* the second orders them by their last use */
    struct z_stream_s *zlib;
};

/* Zero it. */
struct deflater {
    struct compression_stream streams[COMPRESSION_STREAMS];
    uint64_t frames;
    int level; /* 0 until the first frame */
    struct {
        uint64_t plain, fills_before;
        int64_t began_us, elapsed_us, processor_us; /* the last two are spent in deflate */
    } batch;
    uint64_t speed;      /* at level 1, in plain bytes for a second of the processor */
    int batches_behind;  /* in a row, in which even that level has not kept the network busy */
    int64_t trial_at_us; /* when it last stopped, to see how fast the network is; or 0 */
};

/* Zero it. */
struct inflater {
    struct compression_stream streams[COMPRESSION_STREAMS];
};

/* Makes a WIRE_DEFLATED of an INPUT or OUTPUT, with its bytes in `room`, if that is worth it. */
void deflater_apply(struct deflater *deflater, struct wire_frame *frame, const struct pace *pace,
                    int64_t now_us, uint8_t room[COMPRESSION_ROOM]);

/* Frees its memory. It can go on, with new streams. */
void deflater_rest(struct deflater *deflater);

/* Puts the plain bytes of a WIRE_DEFLATED in their place. False if it breaks a rule. */
bool inflater_apply(struct inflater *inflater, struct wire_frame *frame,
                    uint8_t room[COMPRESSION_ROOM]);
void inflater_finish(struct inflater *inflater);
