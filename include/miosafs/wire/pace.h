/*
 * How much one end may have in flight on a connection, for all jobs together. What the network
 * cannot carry waits in a queue, and keystrokes wait behind that. So the sender puts probes among
 * its frames, learns the rate from their receipts, and keeps to a window of what passes in a round
 * trip and a half. Where no receipts come, it sends at a little under the rate that it has learnt.
 * Sizes are of frames as they travel. Nothing here reads a clock.
 */
#pragma once

#include "miosafs/wire/frame.h"

#define PACE_WINDOW_FIRST ((uint64_t)64 * 1024)
#define PACE_WINDOW_MAX ((uint64_t)8 * 1024 * 1024)
#define PACE_RATE_MAX ((uint64_t)1 << 32)

/* So many bytes had been sent, or had arrived, by that time. */
struct pace_point {
    uint64_t bytes;
    int64_t at_us;
};

/* Zero it, and set the first two if an earlier connection has shown them. */
struct pace {
    uint64_t rate;         /* in bytes a second */
    int64_t round_trip_us; /* the shortest */
    bool has_round_trip;   /* of this connection */
    bool has_filled;       /* the network has been seen to limit the rate */

    uint64_t sent, probed;
    uint64_t fills;           /* how often the window has become full */
    struct pace_point passed; /* from that time on, more is taken to pass without a receipt */
    struct pace_point burst;  /* the start of the latest frames that followed closely */
    int64_t sent_at_us, receipt_at_us;

    int64_t transit_us;       /* the shortest way there, plus the difference of the clocks */
    int64_t return_delay_us;  /* how long receipts wait in a queue */
    int64_t other_delay_us;   /* how long frames wait behind the traffic of others */
    struct pace_point queued; /* on the receiver's clock: since when there has been a queue */
    struct {
        uint64_t rate, measured;
        int64_t delay_us;
    } before_fall;
};

uint64_t pace_rate_of(uint64_t bytes, int64_t time_us);
uint64_t pace_window(const struct pace *pace);

/* How long bulk must wait, unless a receipt comes first; 0 if it may go now. */
int64_t pace_wait_us(const struct pace *pace, int64_t now_us);

/* Counts a frame. True if a probe must follow it. */
bool pace_count(struct pace *pace, size_t size, int64_t now_us);
struct wire_frame pace_probe(struct pace *pace, int64_t now_us);

void pace_note_round_trip(struct pace *pace, int64_t round_trip_us);

/* The answer to the other end's probe. `pace` is this end's. */
struct wire_frame pace_receipt(const struct pace *pace, const struct wire_frame *probe,
                               int64_t now_us);

/* False if it answers no probe that can have been sent. */
bool pace_take_receipt(struct pace *pace, const struct wire_frame *receipt, int64_t now_us);
