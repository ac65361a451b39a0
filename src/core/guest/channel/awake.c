#include "awake.h"

#include "bridge.h"

#define IDLE_POLL_MAX_MS 60000
/* As many as surely fit in a greeting that travels in the terminal's command. */
#define QUIET_JOBS_MAX (GREETING_IN_COMMAND_MAX / 64)
#define QUIET_QUERIES_MAX (GREETING_IN_COMMAND_MAX / 32)

int64_t awake_linger_ms(const struct awake_facts *facts) {
    bool ends_with_input = facts->job_count > 0 && !facts->starts_without_input;
    if (facts->has_one_terminal || ends_with_input)
        return MIN(facts->linger_ms, RECENT_MS);
    /* Its file servers must be ended before the sandbox falls asleep. */
    if (facts->idle_limit_ms > 0)
        return MIN(facts->linger_ms, MAX(facts->idle_limit_ms / 2, RECENT_MS));
    return facts->linger_ms;
}

int64_t awake_ping_due_ms(const struct awake_facts *facts) {
    int64_t interval_ms = facts->keepalive_ms;
    if (facts->idle_limit_ms > 0)
        interval_ms = MIN(interval_ms, facts->idle_limit_ms / 4);
    return interval_ms - facts->since_input_ms;
}

bool awake_forbids_connecting(const struct awake_facts *facts, bool has_work) {
    bool is_input = !facts->starts_without_input || facts->job_count > QUIET_JOBS_MAX;
    bool would_sleep = facts->idle_limit_ms > 0 && facts->since_input_ms > facts->idle_limit_ms;
    return facts->state != CHANNEL_OPENING && is_input && would_sleep && facts->query_count == 0 &&
           !has_work;
}

int64_t awake_idle_poll_ms(const struct awake_facts *facts) {
    return MIN(facts->idle_limit_ms / 2, IDLE_POLL_MAX_MS);
}

bool awake_closes_by_reopening(const struct awake_facts *facts) {
    return facts->state == CHANNEL_OPEN && facts->starts_without_input && facts->job_count == 0 &&
           facts->query_count <= QUIET_QUERIES_MAX &&
           MIN(facts->since_input_ms, facts->since_hello_ms) >= RECENT_MS;
}
