/* The rate budget that all requests share, learnt from the service's headers. */
#pragma once

#include "miosafs/base/timer.h"
#include "miosafs/base/waitlist.h"

/* Zero it. `remaining` errs low: it drops at each send, and only a new window raises it. */
struct budget {
    int64_t limit; /* 0: none known */
    int64_t remaining;
    int64_t window; /* the service's name for the current window: its reset time */
    int64_t refill_at, blocked_until, next_trial_at, granted_at;
    int64_t in_flight;
    struct waitlist reserved, ordinary;
    struct timer timer;
};

struct rate_headers {
    int64_t limit, remaining, reset, date; /* negative where absent */
};

bool budget_has_room(const struct budget *budget, bool reserved);

/* Whether over half is left, as work needs that nobody waits for. */
bool budget_has_spare(const struct budget *budget);

/* Wakes `waiter` when it may send one request, which it must then settle or refund. */
void budget_request(struct budget *budget, bool reserved, struct waiter *waiter);

/* `headers` is NULL if no reply came. */
void budget_settle(struct budget *budget, const struct rate_headers *headers);
void budget_refund(struct budget *budget);

/* Obeys a 429. */
void budget_block(struct budget *budget, int64_t duration_ms);

void budget_finish(struct budget *budget);
