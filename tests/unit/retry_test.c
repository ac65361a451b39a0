#include "../../src/api/retry.h"

#include <criterion/criterion.h>
#include <glib.h>

#define START 1000000
#define DEADLINE (START + 60000)

/* How many attempts a call gets if each ends so, and takes no time. */
static int attempts(struct retry retry, struct attempt attempt) {
    int count = 1;
    retry.deadline_at = retry.deadline_at ? retry.deadline_at : DEADLINE;
    attempt.started_at = START;
    for (int64_t delay_ms; (delay_ms = retry_delay_ms(&retry, &attempt, attempt.started_at)) >= 0;
         count++) {
        attempt.started_at += delay_ms;
        cr_assert_lt(attempt.started_at, retry.deadline_at);
    }
    return count;
}

Test(retry, what_may_have_run_is_repeated_only_if_that_is_harmless) {
    static const struct {
        enum attempt_end end;
        bool invited;
        int always, if_invited, never;
    } rows[] = {
        {ATTEMPT_IN_DOUBT, false, 4, 1, 1},
        {ATTEMPT_IN_DOUBT, true, 4, 4, 1},
        {ATTEMPT_REFUSED, false, 1, 1, 1},
        {ATTEMPT_REFUSED, true, 4, 4, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct attempt attempt = {rows[i].end, .invited = rows[i].invited};
        cr_assert_eq(attempts((struct retry){.replay = REPLAY_ALWAYS}, attempt), rows[i].always);
        cr_assert_eq(attempts((struct retry){.replay = REPLAY_IF_INVITED}, attempt),
                     rows[i].if_invited);
        cr_assert_eq(attempts((struct retry){.replay = REPLAY_NEVER}, attempt), rows[i].never);
    }
}

Test(retry, what_did_not_run_is_repeated_until_the_deadline) {
    const struct retry exec = {.replay = REPLAY_NEVER};
    cr_assert_geq(attempts(exec, (struct attempt){.end = ATTEMPT_NOT_RUN}), 15);
    cr_assert_geq(attempts(exec, (struct attempt){.end = ATTEMPT_RATE_LIMITED}), 15);
    cr_assert_eq(attempts((struct retry){.deadline_at = START + 70},
                          (struct attempt){.end = ATTEMPT_NOT_RUN}),
                 1);
    cr_assert_eq(
        attempts((struct retry){.withdrawn = true}, (struct attempt){.end = ATTEMPT_NOT_RUN}), 1);
}

Test(retry, an_unreachable_service_gets_a_second_unless_it_is_known_to_be_down) {
    const struct retry exec = {.replay = REPLAY_NEVER}, check = {.is_link_check = true};
    cr_assert_eq(attempts(exec, (struct attempt){.end = ATTEMPT_UNSENT}), 10);
    cr_assert_eq(attempts(exec, (struct attempt){ATTEMPT_UNSENT, .link_is_down = true}), 1);
    cr_assert_eq(attempts(check, (struct attempt){.end = ATTEMPT_IN_DOUBT}), 10);
    cr_assert_eq(attempts(check, (struct attempt){ATTEMPT_IN_DOUBT, .link_is_down = true}), 1);
    cr_assert_eq(attempts(check, (struct attempt){.end = ATTEMPT_RATE_LIMITED}), 1);
}

Test(retry, closed_connections_cost_no_time_and_no_retry) {
    struct retry retry = {REPLAY_ALWAYS, .deadline_at = DEADLINE};
    for (int i = 0; i < 16; i++)
        cr_assert_eq(retry_delay_ms(&retry, &(struct attempt){.end = ATTEMPT_MET_CLOSED}, START),
                     0);
    cr_assert_eq(attempts(retry, (struct attempt){.end = ATTEMPT_IN_DOUBT}), 4);
    cr_assert_eq(attempts(retry, (struct attempt){.end = ATTEMPT_MET_CLOSED}), 15 + 10);
}

Test(retry, a_delay_is_obeyed_up_to_30_seconds_and_ten_times_by_a_call_that_waits_for_budget) {
    struct retry retry = {REPLAY_ALWAYS, .deadline_at = DEADLINE};
    cr_assert_eq(
        retry_delay_ms(&retry, &(struct attempt){ATTEMPT_IN_DOUBT, .hint_ms = 30000}, START),
        30000);
    cr_assert_eq(attempts(retry, (struct attempt){ATTEMPT_IN_DOUBT, .hint_ms = 30001}), 1);
    const struct attempt limited = {ATTEMPT_RATE_LIMITED, .hint_ms = 3600000};
    cr_assert_eq(attempts(retry, limited), 1);
    cr_assert_eq(attempts((struct retry){.waits_for_budget = true}, limited), 10);
}

Test(retry, the_delay_doubles_up_to_four_seconds) {
    static const int ceilings[] = {150, 300, 600, 1200, 2400, 4000, 4000};
    for (int i = 0; i < 700; i++) {
        int64_t delay_ms = retry_backoff_ms(&(struct retry){.count = i % 7 + (i % 7 / 6) * i}, 0);
        cr_assert(delay_ms >= ceilings[i % 7] / 2 && delay_ms <= ceilings[i % 7]);
    }
}
