/*
 * How much of one stream may be in flight. Whatever the network cannot carry waits in a queue, and
 * keystrokes wait behind that. So the window is what passes in a round trip and a half, at the
 * measured rate. Other traffic can lengthen round trips, and the window would then shrink for no
 * gain. If halving it lowers the rate twice, that is taken as the cause: the window then allows for
 * an extra delay, which it slowly forgets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WINDOW_MIN ((uint64_t)64 * 1024)
#define WINDOW_FIRST ((uint64_t)1024 * 1024)
#define WINDOW_MAX ((uint64_t)8 * 1024 * 1024)

/* Set `size` and zero the rest. */
struct window {
    uint64_t size;
    int64_t began_us, latest_us; /* of the stretch that is being measured; 0 between them */
    uint64_t passed;
    uint64_t peak_size, peak_rate; /* since it last halved; the rate is in bytes a second */
    bool has_lost;                 /* rate, as it did */
    int64_t delay_us;
};

/* That many bytes have got through. `round_trip_us` is the shortest that has been seen. */
void window_note(struct window *window, uint64_t bytes, int64_t now_us, int64_t round_trip_us);
