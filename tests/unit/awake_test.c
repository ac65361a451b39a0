#include "../../src/core/guest/channel/awake.h"

#include <criterion/criterion.h>

/* Its sandbox sleeps after 10 minutes, and it has sent nothing for 11. */
static struct awake_facts long_unused(enum channel_state state) {
    return (struct awake_facts){.state = state,
                                .idle_limit_ms = 600000,
                                .keepalive_ms = 20000,
                                .since_input_ms = 660000,
                                .since_hello_ms = 660000};
}

Test(awake, an_unused_channel_lingers_only_where_that_costs_nothing) {
    const struct awake_facts usual = {.idle_limit_ms = 3600000,
                                      .linger_ms = 300000,
                                      .starts_without_input = true,
                                      .job_count = 1};
    struct awake_facts rows[] = {usual, usual, usual, usual, usual, usual, usual};
    const int64_t wanted_ms[] = {300000, 300000, RECENT_MS, RECENT_MS, 60000, RECENT_MS, 2000};
    rows[1].starts_without_input = rows[2].starts_without_input = false;
    rows[1].job_count = 0;
    rows[3].has_one_terminal = rows[6].has_one_terminal = true;
    rows[4].idle_limit_ms = 120000;
    rows[5].idle_limit_ms = 8000;
    rows[6].linger_ms = 2000;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        cr_expect_eq(awake_linger_ms(&rows[i]), wanted_ms[i], "row %zu", i);
}

Test(awake, a_ping_is_due_after_keepalive_or_a_quarter_of_the_limit) {
    struct awake_facts facts = {.idle_limit_ms = -1, .keepalive_ms = 20000, .since_input_ms = 5000};
    cr_assert_eq(awake_ping_due_ms(&facts), 15000);
    facts.idle_limit_ms = 600000;
    cr_assert_eq(awake_ping_due_ms(&facts), 15000);
    facts.idle_limit_ms = 8000;
    cr_assert_eq(awake_ping_due_ms(&facts), -3000);
}

Test(awake, connecting_is_forbidden_only_where_it_would_do_nothing_but_keep_awake) {
    const struct awake_facts idle = long_unused(CHANNEL_RECONNECTING);
    struct awake_facts others[] = {idle, idle, idle, idle, idle};
    others[0].state = CHANNEL_OPENING;
    others[1].starts_without_input = true;
    others[2].idle_limit_ms = -1;
    others[3].since_input_ms = idle.idle_limit_ms;
    others[4].query_count = 1;
    cr_assert(awake_forbids_connecting(&idle, false));
    cr_assert_not(awake_forbids_connecting(&idle, true));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        cr_expect_not(awake_forbids_connecting(&others[i], false), "row %zu", i);
}

Test(awake, a_greeting_too_long_for_the_command_is_input) {
    struct awake_facts facts = long_unused(CHANNEL_IDLE);
    facts.starts_without_input = true;
    facts.job_count = 128;
    cr_assert_not(awake_forbids_connecting(&facts, false));
    facts.job_count++;
    cr_assert(awake_forbids_connecting(&facts, false));
}

Test(awake, an_idle_channel_looks_again_after_half_the_limit_or_a_minute) {
    cr_assert_eq(awake_idle_poll_ms(&(struct awake_facts){.idle_limit_ms = 8000}), 4000);
    cr_assert_eq(awake_idle_poll_ms(&(struct awake_facts){.idle_limit_ms = 600000}), 60000);
}

Test(awake, closes_take_a_new_connection_only_where_that_saves_input) {
    struct awake_facts quiet = long_unused(CHANNEL_OPEN);
    quiet.starts_without_input = true;
    struct awake_facts others[] = {quiet, quiet, quiet, quiet, quiet, quiet};
    others[0].state = CHANNEL_RECONNECTING;
    others[1].starts_without_input = false;
    others[2].job_count = 1;
    others[3].query_count = 257;
    others[4].since_input_ms = RECENT_MS - 1;
    others[5].since_hello_ms = RECENT_MS - 1;
    cr_assert(awake_closes_by_reopening(&quiet));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        cr_expect_not(awake_closes_by_reopening(&others[i]), "row %zu", i);
}
