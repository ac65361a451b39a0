#include "../../src/core/guest/channel/window.h"

#include <criterion/criterion.h>
#include <glib.h>

#define ROUND_TRIP_US 40000
#define PIECE INT64_C(16384)

static int64_t present_trip_us = ROUND_TRIP_US, sent;

/* A sender with no end of data, on a link of that many bytes a second. Returns the time. */
static int64_t send_for(struct window *window, int64_t now_us, int64_t span_us, int64_t rate) {
    for (int64_t end_us = now_us + span_us; now_us < end_us;) {
        now_us += PIECE * G_USEC_PER_SEC /
                  MIN(rate, (int64_t)window->size * G_USEC_PER_SEC / present_trip_us);
        sent += PIECE;
        window_note(window, PIECE, now_us, ROUND_TRIP_US);
    }
    return now_us;
}

Test(window, fills_any_link_and_queues_less_than_a_round_trip) {
    struct window window = {.size = WINDOW_FIRST};
    int64_t now_us = G_USEC_PER_SEC;
    static const int64_t rates[] = {100000000, 2000000, 30000000};
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        now_us = send_for(&window, now_us, 2 * G_USEC_PER_SEC, rates[i]);
        uint64_t on_the_link = (uint64_t)(rates[i] * ROUND_TRIP_US / G_USEC_PER_SEC);
        cr_assert(window.size > on_the_link && window.size < 2 * on_the_link, "rate %zu", i);
    }
}

Test(window, a_pause_changes_nothing_and_the_limits_hold) {
    struct window window = {.size = WINDOW_FIRST};
    int64_t now_us = send_for(&window, G_USEC_PER_SEC, G_USEC_PER_SEC, 1000000000);
    cr_assert_eq(window.size, WINDOW_MAX);
    window_note(&window, PIECE, now_us += G_USEC_PER_SEC, ROUND_TRIP_US);
    cr_assert_eq(window.size, WINDOW_MAX);
    send_for(&window, now_us, 5 * G_USEC_PER_SEC, 200000);
    cr_assert_eq(window.size, WINDOW_MIN);
}

Test(window, a_link_that_is_slow_from_the_start_gets_a_short_queue_at_once) {
    struct window window = {.size = WINDOW_FIRST};
    send_for(&window, G_USEC_PER_SEC, G_USEC_PER_SEC, 2000000);
    cr_assert_lt(window.size, 2 * 2000000 * (uint64_t)ROUND_TRIP_US / G_USEC_PER_SEC);
}

Test(window, keeps_the_rate_when_other_traffic_lengthens_the_round_trip) {
    for (int64_t trip_us = 70000; trip_us <= 160000; trip_us += 30000) {
        struct window window = {.size = WINDOW_FIRST};
        present_trip_us = ROUND_TRIP_US;
        int64_t now_us = send_for(&window, G_USEC_PER_SEC, G_USEC_PER_SEC, 20000000);
        present_trip_us = trip_us;
        sent = 0;
        send_for(&window, now_us, 30 * G_USEC_PER_SEC, 20000000);
        cr_expect_gt(sent / 30, 15000000, "%ld bytes a second at %ld us", sent / 30, trip_us);
    }
}

Test(window, a_link_whose_rate_swings_is_not_taken_for_a_late_one) {
    struct window window = {.size = WINDOW_FIRST};
    int64_t now_us = G_USEC_PER_SEC;
    for (int i = 0; i < 10; i++) {
        now_us = send_for(&window, now_us, 700000, 60000000);
        now_us = send_for(&window, now_us, 700000, 10000000);
    }
    cr_assert_lt(window.size, 2 * 10000000 * (uint64_t)ROUND_TRIP_US / G_USEC_PER_SEC);
}
