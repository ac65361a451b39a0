#include "miosafs/fs/parked.h"

#include "miosafs/fs/caller.h"

#include <assert.h>
#include <errno.h>

/* The kernel tells of a request's first signal only, so later ones have to be looked for. */
#define SIGNAL_CHECK_MS 20

static void abandon(struct parked *parked, int code) {
    if (parked->kind->abandon)
        parked->kind->abandon(parked, code);
    else
        fuse_reply_err(parked_end(parked), code);
}

static void check_signals(void *context) {
    struct parked *parked = context;
    if (!parked->kind->endless &&
        caller_can_keep_waiting(fuse_req_ctx(parked->request)->pid, parked->kind->is_as_on_disk))
        timer_start(&parked->signal_check, SIGNAL_CHECK_MS, check_signals, parked);
    else
        abandon(parked, EINTR);
}

static void on_interrupt(fuse_req_t request G_GNUC_UNUSED, void *context) {
    check_signals(context);
}

static void on_wake(struct waiter *waiter, const struct fault *fault) {
    struct parked *parked = CONTAINER_OF(waiter, struct parked, waiter);
    if (parked->kind->resume)
        parked->kind->resume(parked, fault);
    else if (parked->kind->succeed && !fault)
        parked->kind->succeed(parked);
    else
        fuse_reply_err(parked_end(parked), fault ? fault->code : 0);
}

void *parked_begin(fuse_req_t request, const struct parked_kind *kind) {
    assert(kind->size >= sizeof(struct parked));
    struct parked *parked = g_malloc0(kind->size);
    fs_of(request)->unhandled = 0;
    parked->waiter.wake = on_wake;
    parked->kind = kind;
    parked->request = request;
    parked->link.data = parked;
    g_queue_push_tail_link(&fs_of(request)->parked, &parked->link);
    /* One thread reads the requests in order, so the interrupt cannot have come already. */
    fuse_req_interrupt_func(request, on_interrupt, parked);
    return parked;
}

static void on_read_timeout(void *context) {
    struct parked *parked = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "read it again; result and since/ end by their deadline",
              "the read was blocked for the %g s of the option read_timeout",
              (double)fs_of(parked->request)->settings.read_timeout_ms / 1000);
    parked->report_timeout(parked, &fault);
    abandon(parked, fault.code);
}

void parked_limit_read(struct parked *parked,
                       void (*report)(struct parked *, const struct fault *)) {
    int64_t timeout_ms = fs_of(parked->request)->settings.read_timeout_ms;
    parked->report_timeout = report;
    if (timeout_ms)
        timer_start(&parked->read_timeout, timeout_ms, on_read_timeout, parked);
}

fuse_req_t parked_end(struct parked *parked) {
    fuse_req_t request = g_steal_pointer(&parked->request);
    assert(request); /* `finish` must not end it again */
    g_queue_unlink(&fs_of(request)->parked, &parked->link);
    timer_stop(&parked->signal_check);
    timer_stop(&parked->read_timeout);
    waiter_leave(&parked->waiter);
    if (parked->kind->finish)
        parked->kind->finish(parked);
    g_free(parked);
    return request;
}

void parked_abandon_all(struct fs *fs) {
    while (!g_queue_is_empty(&fs->parked))
        abandon(g_queue_peek_head(&fs->parked), ECONNABORTED);
}
