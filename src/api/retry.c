#include "retry.h"

#include <glib.h>

#define RETRIES_MAX 3
#define FIRST_RETRY_MS 150
#define LONGEST_RETRY_MS 4000
/* A longer delay fails the call, unless it `waits_for_budget`. */
#define RETRY_HINT_MAX_MS 30000
/* Even such a call gives up on a service that refuses it for this many windows. */
#define RATE_REFUSALS_MAX 10
/* More than the transport keeps idle. */
#define CLOSED_CONNECTIONS_MAX 32

int64_t retry_backoff_ms(const struct retry *retry, int64_t hint_ms) {
    int32_t ceiling = MIN(FIRST_RETRY_MS << MIN(retry->count, 8), LONGEST_RETRY_MS);
    int64_t jittered_ms = g_random_int_range(ceiling / 2, ceiling + 1);
    return MAX(hint_ms, jittered_ms);
}

/* An outage is declared only once the service has been out of reach for a moment. */
static int64_t delay_before_outage(struct retry *retry, const struct attempt *attempt,
                                   int64_t now) {
    if (!retry->unreachable_since)
        retry->unreachable_since = attempt->started_at;
    int64_t until = MIN(retry->unreachable_since + RECONNECT_TIMEOUT_MS, retry->deadline_at);
    return attempt->link_is_down || now + RECONNECT_INTERVAL_MS >= until ? -1
                                                                         : RECONNECT_INTERVAL_MS;
}

static bool is_harmless(const struct retry *retry, const struct attempt *attempt) {
    if (attempt->end == ATTEMPT_NOT_RUN || attempt->end == ATTEMPT_RATE_LIMITED)
        return true;
    return retry->count < RETRIES_MAX &&
           ((attempt->invited && retry->replay != REPLAY_NEVER) ||
            (attempt->end == ATTEMPT_IN_DOUBT && retry->replay == REPLAY_ALWAYS));
}

int64_t retry_delay_ms(struct retry *retry, const struct attempt *attempt, int64_t now) {
    if (attempt->end == ATTEMPT_MET_CLOSED && ++retry->closed_connections < CLOSED_CONNECTIONS_MAX)
        return 0;
    if (attempt->end <= (retry->is_link_check ? ATTEMPT_IN_DOUBT : ATTEMPT_UNSENT))
        return delay_before_outage(retry, attempt, now);
    retry->unreachable_since = 0;
    bool may_retry = !retry->withdrawn && !retry->is_link_check && is_harmless(retry, attempt);
    int64_t delay_ms = retry_backoff_ms(retry, attempt->hint_ms);
    retry->count++;
    /* It waits in the budget's queue, where its time does not count. */
    if (may_retry && attempt->end == ATTEMPT_RATE_LIMITED && retry->waits_for_budget)
        return ++retry->rate_refusals < RATE_REFUSALS_MAX ? 0 : -1;
    bool in_time = attempt->hint_ms <= RETRY_HINT_MAX_MS && now + delay_ms < retry->deadline_at;
    return may_retry && in_time ? delay_ms : -1;
}
