/* The retry rules, as a pure function of a call's history and how its latest attempt ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A connection that cannot be made is tried again for this long, as servers restart. */
#define RECONNECT_TIMEOUT_MS 1000
#define RECONNECT_INTERVAL_MS 100

/* What may be sent again, besides a request that is known not to have run. */
enum replay_rule {
    REPLAY_ALWAYS,     /* idempotent, or sent with an idempotency key */
    REPLAY_IF_INVITED, /* only if the service calls its own error retryable */
    REPLAY_NEVER,
};

struct attempt {
    enum attempt_end {
        ATTEMPT_MET_CLOSED, /* an idle connection, so it was not sent */
        ATTEMPT_UNSENT,
        ATTEMPT_IN_DOUBT, /* a 5xx, or a reply that was lost or garbled */
        ATTEMPT_RATE_LIMITED,
        ATTEMPT_NOT_RUN, /* and the same request may work soon */
        ATTEMPT_REFUSED,
    } end;
    bool invited, link_is_down;
    int64_t started_at, hint_ms;
};

/* Set the first five fields and zero the rest. */
struct retry {
    enum replay_rule replay;
    bool waits_for_budget, is_link_check, withdrawn;
    int64_t deadline_at;

    int count, rate_refusals, closed_connections;
    int64_t unreachable_since; /* 0 unless the latest attempts have not reached the service */
};

/* How long to wait before the next attempt; negative if there is none. */
int64_t retry_delay_ms(struct retry *retry, const struct attempt *attempt, int64_t now);

/* It doubles with each retry, with jitter, and is at least `hint_ms`. */
int64_t retry_backoff_ms(const struct retry *retry, int64_t hint_ms);
