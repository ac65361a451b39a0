/* A sender with no end of data, on a model of a network. */
#include "miosafs/wire/pace.h"

#include <criterion/criterion.h>
#include <glib.h>

#define STEP_US 100
#define SECOND ((int64_t)G_USEC_PER_SEC)
#define FAR_CLOCK_US (12345 * SECOND)

struct network {
    int64_t rate, round_trip_us;
    int64_t there_us, back_us; /* in the queues of other traffic */
    bool is_mute;
    struct pace pace;
    int64_t now_us, busy_until_us;
    GQueue receipts;
    int64_t sent, longest_queue_us; /* in the latest run */
};

struct timed_receipt {
    int64_t due_us;
    struct wire_frame frame;
};

static void send_frame(struct network *net) {
    net->busy_until_us = MAX(net->busy_until_us, net->now_us) + WIRE_CHUNK * SECOND / net->rate;
    net->longest_queue_us = MAX(net->longest_queue_us, net->busy_until_us - net->now_us);
    net->sent += WIRE_CHUNK;
    if (!pace_count(&net->pace, WIRE_CHUNK, net->now_us))
        return;
    struct wire_frame probe = pace_probe(&net->pace, net->now_us);
    int64_t arrival_us = net->busy_until_us + net->round_trip_us / 2 + net->there_us;
    struct timed_receipt receipt = {
        arrival_us + net->round_trip_us / 2 + net->back_us,
        pace_receipt(&(struct pace){0}, &probe, arrival_us + FAR_CLOCK_US)};
    if (!net->is_mute)
        g_queue_push_tail(&net->receipts, g_memdup2(&receipt, sizeof receipt));
}

/* Returns the share of the rate that was used, in percent. */
static int64_t run(struct network *net, int64_t span_us) {
    if (!net->now_us) {
        net->now_us = SECOND;
        pace_note_round_trip(&net->pace, net->round_trip_us);
    }
    net->sent = net->longest_queue_us = 0;
    for (int64_t end_us = net->now_us + span_us; net->now_us < end_us; net->now_us += STEP_US) {
        for (struct timed_receipt *next;
             (next = g_queue_peek_head(&net->receipts)) && next->due_us <= net->now_us;) {
            cr_assert(pace_take_receipt(&net->pace, &next->frame, net->now_us));
            g_free(g_queue_pop_head(&net->receipts));
        }
        while (pace_wait_us(&net->pace, net->now_us) == 0)
            send_frame(net);
    }
    return 100 * net->sent * SECOND / span_us / net->rate;
}

static void finish(struct network *net) {
    g_queue_clear_full(&net->receipts, g_free);
}

Test(pace, fills_any_link_and_queues_under_two_round_trips_from_the_start) {
    static const int64_t links[][2] = {{125000, 300000},
                                       {1250000, 40000},
                                       {6250000, 40000},
                                       {100000000, 40000},
                                       {2000000, 300000}};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        struct network net = {.rate = links[i][0], .round_trip_us = links[i][1]};
        run(&net, 4 * net.round_trip_us);
        cr_expect_lt(net.longest_queue_us, 2 * net.round_trip_us, "link %zu", i);
        int64_t used = run(&net, 100 * net.round_trip_us);
        cr_expect_geq(used, 97, "link %zu: %ld%%", i, used);
        cr_expect_lt(net.longest_queue_us, 3 * net.round_trip_us / 2, "link %zu", i);
        finish(&net);
    }
}

Test(pace, follows_a_rate_that_swings_and_does_not_take_it_for_other_traffic) {
    struct network net = {.round_trip_us = 40000};
    for (int i = 0; i < 20; i++) {
        net.rate = (int64_t[]){60000000, 10000000, 30000000, 1000000}[i % 4];
        run(&net, 5 * SECOND);
        cr_expect_geq(run(&net, SECOND), 95, "step %d", i);
        cr_expect_lt(net.longest_queue_us, 3 * net.round_trip_us / 2, "step %d", i);
    }
    finish(&net);
}

Test(pace, keeps_the_rate_when_other_traffic_lengthens_either_way) {
    for (int i = 0; i < 8; i++) {
        struct network net = {.rate = 20000000, .round_trip_us = 40000};
        run(&net, SECOND);
        *(i % 2 ? &net.there_us : &net.back_us) = 30000 * (int64_t)(1 + i / 2);
        int64_t used = run(&net, 30 * SECOND);
        cr_expect_gt(used, 75, "case %d: %ld%%", i, used);
        finish(&net);
    }
}

Test(pace, without_receipts_it_goes_on_at_nearly_the_rate_and_builds_no_queue) {
    for (int64_t rate = 125000; rate < 100000000; rate *= 8) {
        struct network net = {.rate = rate, .round_trip_us = rate > 125000 ? 40000 : 300000};
        run(&net, 2 * SECOND + 6 * net.round_trip_us);
        net.is_mute = true;
        cr_expect_geq(run(&net, 60 * SECOND), 80, "at %ld", rate);
        cr_expect_lt(net.longest_queue_us, 3 * net.round_trip_us / 2, "at %ld", rate);
        finish(&net);
    }
}

Test(pace, a_receipt_for_what_was_not_sent_is_refused) {
    struct pace pace = {0};
    pace_count(&pace, WIRE_CHUNK, SECOND);
    struct wire_frame probe = pace_probe(&pace, SECOND);
    for (size_t field = 0; field <= RECEIPT_ARRIVED_AT; field++) {
        struct wire_frame receipt = pace_receipt(&pace, &probe, SECOND);
        receipt.fields[field] = UINT64_MAX;
        cr_expect_not(pace_take_receipt(&pace, &receipt, 2 * SECOND), "field %zu", field);
    }
}
