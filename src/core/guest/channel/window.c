#include "window.h"

#include <glib.h>

/* Both ends take turns on busy processors, which a short round trip does not show. */
#define SLACK_US 5000
#define DELAY_MAX_TRIPS 6
#define DELAY_MEMORY_STRETCHES 64

static void steer(struct window *window, uint64_t rate, int64_t wanted_us, int64_t round_trip_us) {
    /* It shrinks slowly, as one stretch may have met a hiccup. */
    window->size = CLAMP(rate * (uint64_t)wanted_us / G_USEC_PER_SEC,
                         MAX(window->size / 4 * 3, WINDOW_MIN), WINDOW_MAX);
    window->delay_us -= window->delay_us / DELAY_MEMORY_STRETCHES;
    bool has_halved = window->size <= window->peak_size / 2;
    bool has_lost = has_halved && rate < window->peak_rate / 4 * 3;
    /* One loss may be the network's own, which then came before the halving. */
    if (has_lost && (window->has_lost || window->delay_us > round_trip_us / 4))
        window->delay_us =
            MIN(window->delay_us + round_trip_us * 3 / 2, DELAY_MAX_TRIPS * round_trip_us);
    if (has_halved || window->size >= window->peak_size) {
        window->has_lost = has_lost;
        window->peak_size = window->size;
        window->peak_rate = rate;
    }
}

void window_note(struct window *window, uint64_t bytes, int64_t now_us, int64_t round_trip_us) {
    int64_t wanted_us = round_trip_us * 3 / 2 + SLACK_US + window->delay_us;
    int64_t elapsed_us = now_us - window->began_us;
    /* A pause is the sender's or the reader's, and says nothing of the network. */
    bool has_paused = now_us - window->latest_us > 2 * wanted_us + 100000;
    window->latest_us = now_us;
    if (!has_paused && elapsed_us < round_trip_us + SLACK_US / 2) {
        window->passed += bytes;
        return;
    }
    if (!has_paused)
        steer(window, window->passed * G_USEC_PER_SEC / (uint64_t)elapsed_us, wanted_us,
              round_trip_us);
    window->began_us = now_us;
    window->passed = bytes;
}
