#include "miosafs/api/budget.h"

#include <criterion/criterion.h>
#include <uv.h>

static struct budget budget;
static struct waiter waiters[3];
static char order[G_N_ELEMENTS(waiters) + 1]; /* the numbers of the waiters woken */
static int64_t reset;

static void note_turn(struct waiter *waiter, const struct fault *fault) {
    cr_assert_null(fault);
    order[strlen(order)] = (char)('0' + (waiter - waiters));
}

static void start(void) {
    reset = g_get_real_time() / G_USEC_PER_SEC + 1000;
    for (size_t i = 0; i < G_N_ELEMENTS(waiters); i++)
        waiters[i].wake = note_turn;
}

static void stop(void) {
    budget_finish(&budget);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

TestSuite(budget, .init = start, .fini = stop);

static void ignore_turn(struct waiter *waiter, const struct fault *fault) {
    (void)waiter;
    (void)fault;
}

static bool send_at_once(bool reserved) {
    struct waiter waiter = {.wake = ignore_turn};
    budget_request(&budget, reserved, &waiter);
    bool sent = !waiter.list;
    waiter_leave(&waiter);
    return sent;
}

static int sends_allowed(bool reserved) {
    int count = 0;
    while (count < 1000 && send_at_once(reserved))
        count++;
    return count;
}

static void answer(int64_t limit, int64_t remaining, int64_t reset_at) {
    budget_settle(&budget, &(struct rate_headers){limit, remaining, reset_at, -1});
}

static void call(int64_t limit, int64_t remaining) {
    cr_assert(send_at_once(true));
    answer(limit, remaining, reset);
}

Test(budget, without_headers_there_is_no_limit) {
    call(-1, -1);
    cr_assert_eq(sends_allowed(false), 1000);
}

Test(budget, a_quarter_is_reserved) {
    call(100, 99);
    cr_assert_eq(sends_allowed(false), 74);
    cr_assert_eq(sends_allowed(true), 25);
    budget_refund(&budget);
    cr_assert_eq(sends_allowed(true), 1);
}

Test(budget, requests_in_flight_count_and_late_replies_give_nothing_back) {
    for (int i = 0; i < 10; i++)
        cr_assert(send_at_once(false));
    answer(100, 95, reset);
    answer(100, 99, reset);
    answer(100, 0, reset - 60);
    answer(-1, -1, -1);
    budget_settle(&budget, NULL);
    cr_assert_eq(sends_allowed(true), 86);
}

Test(budget, what_others_spend_is_noticed) {
    call(100, 99);
    call(100, 30);
    cr_assert_eq(sends_allowed(false), 5);
}

Test(budget, a_route_with_a_low_limit_does_not_stop_all_ordinary_calls) {
    call(600, 599);
    call(60, 59);
    cr_assert_eq(sends_allowed(false), 44);
    cr_assert_eq(sends_allowed(true), 15);
}

Test(budget, the_lowest_limit_binds_whenever_its_window_ends) {
    call(600, 599);
    cr_assert(send_at_once(true));
    answer(60, 59, reset - 20);
    cr_assert(send_at_once(true));
    answer(600, 597, reset);
    cr_assert_eq(sends_allowed(true), 58);
}

Test(budget, what_others_spend_comes_on_top_of_requests_in_flight) {
    call(100, 99);
    for (int i = 0; i < 10; i++)
        cr_assert(send_at_once(false));
    answer(100, 30, reset);
    cr_assert_eq(sends_allowed(true), 21);
}

Test(budget, a_reply_without_headers_does_not_lift_a_known_limit) {
    call(100, 0);
    budget.refill_at = clock_ms();
    call(-1, -1);
    budget.next_trial_at = INT64_MAX;
    cr_assert_eq(sends_allowed(true), 100);
}

Test(budget, after_the_window_a_trial_goes_first_then_reserved_calls_then_the_rest) {
    call(100, 0);
    budget_request(&budget, false, &waiters[0]);
    budget_request(&budget, true, &waiters[1]);
    budget.refill_at = clock_ms();
    budget_request(&budget, true, &waiters[2]);
    cr_assert_str_empty(order);
    while (!*order)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    cr_assert_eq(order[0], '1');
    cr_assert_null(strchr(order, '0'));
    answer(100, 99, reset + 60);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert_str_eq(order, "120");
}

Test(budget, a_429_holds_back_even_reserved_calls) {
    int64_t refused_at = clock_ms();
    budget_block(&budget, 50);
    budget_block(&budget, 1);
    budget_request(&budget, true, &waiters[0]);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert_str_eq(order, "0");
    cr_assert_geq(clock_ms() - refused_at, 50);
}

Test(budget, the_window_is_timed_by_the_service_s_clock_and_is_an_hour_at_most) {
    static const struct {
        int64_t skew_s, left_s, wait_ms;
    } rows[] = {{-86400, 30, 31000}, {86400, 30, 31000}, {86400, 1 << 30, 3601000}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        int64_t date = reset + rows[i].skew_s, before = clock_ms();
        budget = (struct budget){.in_flight = 1};
        budget_settle(&budget, &(struct rate_headers){100, 0, date + rows[i].left_s, date});
        int64_t began = budget.refill_at - rows[i].wait_ms;
        cr_assert(before <= began && began <= clock_ms(), "row %zu", i);
    }
}
