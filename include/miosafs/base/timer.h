/* One-shot timers on the process's only loop, libuv's default. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero it. It holds resources only while it runs, so stop it before freeing it. */
struct timer {
    struct uv_timer_s *handle;
    void (*expired)(void *context);
    void *context;
};

/* Starts or restarts it. It no longer runs when `expired` is called. */
void timer_start(struct timer *timer, int64_t delay_ms, void (*expired)(void *), void *context);
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);

/* Milliseconds since boot, suspended time included: cached facts age while a laptop sleeps. */
int64_t clock_ms(void);
