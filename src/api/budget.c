#include "miosafs/api/budget.h"

#include <assert.h>

/* Once a window is over, single requests go ahead to learn what the next one holds. */
#define TRIAL_INTERVAL_MS 250
/* The reset time is in whole seconds, rounded either way. */
#define RESET_MARGIN_MS 1000
#define CLOCK_SKEW_TOLERATED_S 2
#define LONGEST_WAIT_S 3600

bool budget_has_room(const struct budget *budget, bool reserved) {
    return budget->limit == 0 || budget->remaining > (reserved ? 0 : (budget->limit + 3) / 4);
}

bool budget_has_spare(const struct budget *budget) {
    int64_t now = clock_ms();
    bool may_try = now >= budget->refill_at && now - budget->granted_at >= TRIAL_INTERVAL_MS;
    return now >= budget->blocked_until &&
           (budget->limit == 0 || budget->remaining > budget->limit / 2 || may_try);
}

static int64_t earliest_send(const struct budget *budget, bool reserved) {
    if (budget_has_room(budget, reserved))
        return budget->blocked_until;
    return MAX(budget->blocked_until, MAX(budget->refill_at, budget->next_trial_at));
}

static void grant(struct budget *budget, bool reserved, struct waiter *waiter) {
    if (!budget_has_room(budget, reserved))
        budget->next_trial_at = clock_ms() + TRIAL_INTERVAL_MS;
    budget->remaining--;
    budget->granted_at = clock_ms();
    budget->in_flight++;
    waiter->wake(waiter, NULL);
}

static void serve_queues(void *context);

static void schedule(struct budget *budget) {
    bool reserved = !waitlist_is_empty(&budget->reserved);
    if (reserved || !waitlist_is_empty(&budget->ordinary))
        timer_start(&budget->timer, earliest_send(budget, reserved) - clock_ms(), serve_queues,
                    budget);
}

static void serve_queues(void *context) {
    struct budget *budget = context;
    for (;;) {
        bool reserved = !waitlist_is_empty(&budget->reserved);
        struct waiter *next =
            g_queue_peek_head(reserved ? &budget->reserved.waiters : &budget->ordinary.waiters);
        if (!next || earliest_send(budget, reserved) > clock_ms())
            break;
        waiter_leave(next);
        grant(budget, reserved, next);
    }
    schedule(budget);
}

void budget_request(struct budget *budget, bool reserved, struct waiter *waiter) {
    struct waitlist *queue = reserved ? &budget->reserved : &budget->ordinary;
    if (waitlist_is_empty(queue) && waitlist_is_empty(&budget->reserved) &&
        earliest_send(budget, reserved) <= clock_ms()) {
        grant(budget, reserved, waiter);
        return;
    }
    waitlist_add(queue, waiter);
    schedule(budget);
}

static int64_t time_until_reset_ms(const struct rate_headers *headers) {
    int64_t now_ms = g_get_real_time() / 1000;
    if (headers->date >= 0 && ABS(headers->date - now_ms / 1000) > CLOCK_SKEW_TOLERATED_S)
        now_ms = headers->date * 1000;
    return CLAMP(headers->reset * 1000 - now_ms, 0, LONGEST_WAIT_S * 1000) + RESET_MARGIN_MS;
}

static void open_window(struct budget *budget, const struct rate_headers *headers) {
    budget->limit = headers->limit;
    budget->window = headers->reset;
    budget->remaining = headers->remaining - budget->in_flight;
    budget->refill_at = clock_ms() + time_until_reset_ms(headers);
}

static void learn(struct budget *budget, const struct rate_headers *headers) {
    bool window_over = clock_ms() >= budget->refill_at;
    if (headers->limit <= 0 || headers->remaining < 0 || headers->reset < 0) {
        /* A gateway's error has no headers either, and must not let the whole queue loose. */
        if (window_over)
            budget->remaining = budget->limit - budget->in_flight;
        return;
    }
    bool is_same_limit = headers->limit == budget->limit;
    bool is_next_window = is_same_limit && headers->reset > budget->window;
    bool is_late_reply = is_same_limit && headers->reset < budget->window;
    /* Something else spends the same key, or this route has a lower limit of its own. */
    bool is_tighter = !is_late_reply && headers->remaining < budget->remaining;
    if (window_over || is_next_window || is_tighter)
        open_window(budget, headers);
}

void budget_settle(struct budget *budget, const struct rate_headers *headers) {
    assert(budget->in_flight > 0);
    budget->in_flight--;
    if (headers)
        learn(budget, headers);
    schedule(budget);
}

void budget_refund(struct budget *budget) {
    budget->remaining++;
    budget->next_trial_at = 0;
    budget_settle(budget, NULL);
}

void budget_block(struct budget *budget, int64_t duration_ms) {
    int64_t until = clock_ms() + MIN(duration_ms, LONGEST_WAIT_S * 1000);
    budget->blocked_until = MAX(budget->blocked_until, until);
}

void budget_finish(struct budget *budget) {
    timer_stop(&budget->timer);
}
