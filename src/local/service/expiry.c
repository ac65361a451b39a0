#include "miosafs/local/service/handlers.h"

#define CHECK_US (250 * 1000)

static GAsyncQueue *wakes; /* holds a token if it was woken since the last check */

static void *watch_deadlines(void *unused G_GNUC_UNUSED) {
    for (;;) {
        bool terminals_wait = terminals_expire();
        if (!sandboxes_expire() && !terminals_wait)
            g_async_queue_pop(wakes);
        g_usleep(CHECK_US);
    }
    return NULL;
}

void expiry_start(void) {
    wakes = g_async_queue_new();
    g_thread_unref(g_thread_new("deadlines", watch_deadlines, NULL));
}

void expiry_wake(void) {
    if (wakes && g_async_queue_length(wakes) <= 0)
        g_async_queue_push(wakes, wakes);
}
