#include "miosafs/wire/pace.h"

#include <sys/param.h>

#define SECOND_US 1000000
#define RATE_MIN 4096
#define CLOCK_MAX_US ((uint64_t)1 << 60)
#define ROUND_TRIP_MAX_US (10 * SECOND_US)
/* Both ends take turns on busy processors, which a short round trip does not show. */
#define SLACK_US 5000
#define PROBES_PER_WINDOW 8
#define OTHER_DELAY_MAX_TRIPS 6
#define OTHER_DELAY_MEMORY 128

uint64_t pace_rate_of(uint64_t bytes, int64_t time_us) {
    double rate = (double)bytes * SECOND_US / (double)MAX(time_us, 1);
    return (uint64_t)MAX(MIN(rate, (double)PACE_RATE_MAX), RATE_MIN);
}

static uint64_t bytes_in(uint64_t rate, int64_t time_us) {
    return (uint64_t)((double)rate * (double)MAX(time_us, 0) / SECOND_US);
}

/* Of a frame that waits behind no other of ours. */
static int64_t present_trip_us(const struct pace *pace) {
    return pace->round_trip_us + pace->return_delay_us + pace->other_delay_us + SLACK_US;
}

uint64_t pace_window(const struct pace *pace) {
    if (!pace->rate)
        return PACE_WINDOW_FIRST;
    uint64_t spare = MAX(bytes_in(pace->rate, pace->round_trip_us / 2), WIRE_CHUNK);
    uint64_t window = MIN(bytes_in(pace->rate, present_trip_us(pace)) + spare, PACE_WINDOW_MAX);
    return pace->has_filled ? window : MAX(window, PACE_WINDOW_FIRST);
}

/* It leaves room for a queue to drain, as nothing would show one. */
static uint64_t blind_rate(const struct pace *pace) {
    return MAX(pace->rate / 8 * 7, pace->has_filled ? RATE_MIN : PACE_WINDOW_FIRST);
}

static uint64_t in_flight(const struct pace *pace, int64_t now_us) {
    uint64_t passed = pace->passed.bytes + bytes_in(blind_rate(pace), now_us - pace->passed.at_us);
    return pace->sent - MIN(pace->sent, passed);
}

static void await_receipt(struct pace *pace, uint64_t passed, int64_t now_us) {
    int64_t patience_us = pace->round_trip_us ? 2 * present_trip_us(pace) : SECOND_US;
    pace->passed = (struct pace_point){passed, now_us + patience_us};
}

int64_t pace_wait_us(const struct pace *pace, int64_t now_us) {
    uint64_t flying = in_flight(pace, now_us), window = pace_window(pace);
    if (flying < window)
        return 0;
    return MAX(pace->passed.at_us - now_us, 0) + 1 +
           (int64_t)((double)(flying - window + 1) * SECOND_US / (double)blind_rate(pace));
}

bool pace_count(struct pace *pace, size_t size, int64_t now_us) {
    if (in_flight(pace, now_us) == 0)
        await_receipt(pace, pace->sent, now_us);
    if (now_us - pace->sent_at_us > pace->round_trip_us / 4 + SLACK_US / 2 ||
        now_us - pace->burst.at_us > present_trip_us(pace))
        pace->burst = (struct pace_point){pace->sent, now_us};
    pace->sent_at_us = now_us;
    pace->sent += size;
    uint64_t flying = in_flight(pace, now_us), window = pace_window(pace);
    uint64_t unprobed = MIN(pace->sent - pace->probed, flying);
    bool fills = flying >= window && flying - size < window;
    pace->fills += fills;
    return fills || unprobed >= MAX(window / PROBES_PER_WINDOW, WIRE_CHUNK / 2);
}

static enum wire_window_state window_state(const struct pace *pace, int64_t now_us) {
    if (in_flight(pace, now_us) < pace_window(pace))
        return WINDOW_HAS_ROOM;
    return now_us > pace->passed.at_us ? WINDOW_STAYS_FULL : WINDOW_IS_FULL;
}

struct wire_frame pace_probe(struct pace *pace, int64_t now_us) {
    pace->probed = pace->sent;
    return (struct wire_frame){WIRE_PROBE, .fields = {
                                               [PROBE_SENT] = pace->sent,
                                               [PROBE_SENT_AT] = (uint64_t)now_us,
                                               [PROBE_BURST] = pace->sent - pace->burst.bytes,
                                               [PROBE_BURST_AT] = (uint64_t)pace->burst.at_us,
                                               [PROBE_WINDOW_STATE] = window_state(pace, now_us),
                                           }};
}

void pace_note_round_trip(struct pace *pace, int64_t round_trip_us) {
    round_trip_us = MAX(MIN(round_trip_us, ROUND_TRIP_MAX_US), 1);
    if (!pace->has_round_trip || round_trip_us < pace->round_trip_us)
        pace->round_trip_us = round_trip_us;
    pace->has_round_trip = true;
}

struct wire_frame pace_receipt(const struct pace *pace, const struct wire_frame *probe,
                               int64_t now_us) {
    struct wire_frame receipt = {.type = WIRE_RECEIPT};
    for (size_t i = 0; i < RECEIPT_ARRIVED_AT; i++)
        receipt.fields[i] = probe->fields[i];
    receipt.fields[RECEIPT_ARRIVED_AT] = (uint64_t)now_us;
    receipt.fields[RECEIPT_ROUND_TRIP_US] =
        pace->has_round_trip ? (uint64_t)pace->round_trip_us : 0;
    return receipt;
}

/*
 * If a smaller window lowers the rate and leaves the queue as it was, the queue is someone else's.
 * The window then allows for it, and slowly forgets it.
 */
static void notice_other_traffic(struct pace *pace, uint64_t measured, int64_t delay_us) {
    pace->other_delay_us -= pace->other_delay_us / OTHER_DELAY_MEMORY;
    bool has_fallen = pace->rate < pace->before_fall.rate / 8 * 7;
    int64_t earlier_us = pace->before_fall.delay_us;
    if (has_fallen && measured < pace->before_fall.measured / 16 * 15 &&
        delay_us > earlier_us / 8 * 7 && delay_us < earlier_us / 8 * 9)
        pace->other_delay_us = MIN(delay_us, OTHER_DELAY_MAX_TRIPS * pace->round_trip_us);
    if (has_fallen || pace->rate >= pace->before_fall.rate) {
        pace->before_fall.rate = pace->rate;
        pace->before_fall.measured = measured;
        pace->before_fall.delay_us = delay_us;
    }
}

/* While there is a queue, frames arrive at the network's rate. */
static void measure_queue(struct pace *pace, struct pace_point arrival, int64_t delay_us) {
    int64_t elapsed_us = arrival.at_us - pace->queued.at_us;
    if (elapsed_us < pace->round_trip_us / 2 + SLACK_US || arrival.bytes <= pace->queued.bytes)
        return;
    uint64_t measured = pace_rate_of(arrival.bytes - pace->queued.bytes, elapsed_us);
    /* One stretch may have met a hiccup, which a queue that long is not. */
    bool is_sure = delay_us > 4 * present_trip_us(pace) + SECOND_US / 4;
    pace->rate = is_sure ? measured : (3 * pace->rate + measured) / 4;
    pace->has_filled = true;
    pace->queued = arrival;
    notice_other_traffic(pace, measured, delay_us);
}

/* The time that a probe has waited on its way there. The rest was spent on the way back. */
static int64_t split_delay(struct pace *pace, int64_t transit_us, int64_t round_trip_us) {
    int64_t both_us = MAX(round_trip_us - pace->round_trip_us, 0);
    /* The bounds also follow clocks that drift or jump. */
    int64_t there_us =
        pace->receipt_at_us ? MIN(MAX(transit_us - pace->transit_us, 0), both_us) : both_us;
    pace->transit_us = transit_us - there_us;
    pace->return_delay_us += (MIN(both_us - there_us, SECOND_US) - pace->return_delay_us) / 8;
    pace->other_delay_us = MIN(pace->other_delay_us, there_us);
    return there_us;
}

bool pace_take_receipt(struct pace *pace, const struct wire_frame *receipt, int64_t now_us) {
    const uint64_t *fields = receipt->fields;
    if (fields[PROBE_SENT] > pace->probed || fields[PROBE_BURST] > fields[PROBE_SENT] ||
        fields[PROBE_SENT_AT] > (uint64_t)now_us ||
        fields[PROBE_BURST_AT] > fields[PROBE_SENT_AT] || fields[RECEIPT_ARRIVED_AT] > CLOCK_MAX_US)
        return false;
    int64_t sent_at_us = (int64_t)fields[PROBE_SENT_AT];
    struct pace_point arrival = {fields[PROBE_SENT], (int64_t)fields[RECEIPT_ARRIVED_AT]};
    pace_note_round_trip(pace, now_us - sent_at_us);
    if (fields[RECEIPT_ROUND_TRIP_US])
        pace_note_round_trip(pace, (int64_t)MIN(fields[RECEIPT_ROUND_TRIP_US], CLOCK_MAX_US));
    int64_t delay_us = split_delay(pace, arrival.at_us - sent_at_us, now_us - sent_at_us);
    int64_t own_delay_us = delay_us - pace->other_delay_us;
    int64_t jitter_us = pace->round_trip_us / 8 + SLACK_US / 5;

    /* A whole burst has passed in this time, so the network is at least that fast. */
    int64_t burst_us = sent_at_us - (int64_t)fields[PROBE_BURST_AT] + own_delay_us;
    pace->rate = MAX(pace->rate, pace_rate_of(fields[PROBE_BURST], burst_us + jitter_us));
    bool follows_pause = sent_at_us > pace->receipt_at_us;
    if (follows_pause || own_delay_us < jitter_us + pace->round_trip_us / 8)
        pace->queued = arrival;
    else
        measure_queue(pace, arrival, delay_us);
    pace->receipt_at_us = now_us;
    await_receipt(pace, arrival.bytes, now_us);
    return true;
}
