/* What the server's libuv loop needs beyond timers. Call these on the loop's thread only. */
#pragma once

/* Zero it. Stop it before closing its descriptor or freeing it. */
struct watch {
    struct uv_poll_s *handle;
    int events;
    void (*ready)(void *context, int events);
    void *context;
};

/* `events` are libuv's, and 0 suspends it. A failed descriptor is ready for all that was asked. */
void watch_set(struct watch *watch, int fd, int events, void (*ready)(void *, int), void *context);
void watch_stop(struct watch *watch);

/* Before the loop runs. */
void workers_start(void);

/* Runs `work` on a thread at once, however many others block, and then `done` on the loop. */
void workers_run(void (*work)(void *), void (*done)(void *), void *context);
