#include "miosafs/base/timer.h"

#include <glib.h>
#include <time.h>
#include <uv.h>

static void on_expiry(uv_timer_t *handle) {
    struct timer *timer = handle->data;
    timer_stop(timer);
    timer->expired(timer->context);
}

void timer_start(struct timer *timer, int64_t delay_ms, void (*expired)(void *), void *context) {
    if (!timer->handle) {
        timer->handle = g_new(uv_timer_t, 1);
        uv_timer_init(uv_default_loop(), timer->handle);
        timer->handle->data = timer;
    }
    timer->expired = expired;
    timer->context = context;
    uv_timer_start(timer->handle, on_expiry, (uint64_t)MAX(delay_ms, 0), 0);
}

void timer_stop(struct timer *timer) {
    if (timer->handle)
        uv_close((uv_handle_t *)g_steal_pointer(&timer->handle), (uv_close_cb)g_free);
}

bool timer_is_running(const struct timer *timer) {
    return timer->handle != NULL;
}

int64_t clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
