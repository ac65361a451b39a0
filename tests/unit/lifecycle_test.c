#include "miosafs/core/lifecycle/lifecycle.h"
#include "stand_in.h"

#include <criterion/criterion.h>
#include <errno.h>

TestSuite(lifecycle, .init = stand_in_start, .fini = stand_in_stop);

static struct outcome_seen first, second;

static void assert_ended(const struct outcome_seen *seen, int code) {
    cr_assert_eq(seen->wakes, 1);
    cr_assert_eq(seen->code, code, "errno %d", seen->code);
}

Test(lifecycle, a_verb_ends_only_when_the_state_shows_it) {
    lifecycle_change(box, API_PAUSE, 0, watch(&first));
    answer("pause", NULL);
    answer("get", "running"); /* it lags */
    answer("get", "pausing");
    cr_assert_eq(first.wakes, 0);
    answer("get", "paused");
    assert_ended(&first, 0);
    cr_assert_eq(box->falling_asleep, 0);
}

Test(lifecycle, what_is_known_may_start_a_verb_but_never_ends_one) {
    lifecycle_change(box, API_RESUME, 0, watch(&first));
    answer("get", "paused");
    answer("resume", NULL);
    answer("get", "running");
    assert_ended(&first, 0);
}

Test(lifecycle, a_change_under_way_is_waited_for_before_anything_is_sent) {
    learn_state("starting");
    lifecycle_change(box, API_STOP, 0, watch(&first));
    answer("get", "starting");
    answer("get", "running");
    cr_assert_str_eq(pending_calls(), "stop");
}

Test(lifecycle, a_verb_that_is_undone_is_sent_once_more_and_no_more) {
    lifecycle_change(box, API_PAUSE, 0, watch(&first));
    for (int round = 0; round < 2; round++) {
        answer("pause", NULL);
        answer("get", "pausing");
        answer("get", "running");
    }
    assert_ended(&first, EIO);
    cr_assert_eq(box->falling_asleep, 0);
}

Test(lifecycle, a_lost_reply_is_settled_by_a_look) {
    lifecycle_change(box, API_STOP, 0, watch(&first));
    refuse("stop", EIO, 0, true);
    answer("get", "running");
    assert_ended(&first, EIO);
    lifecycle_change(box, API_STOP, 0, watch(&second));
    refuse("stop", EIO, 0, true);
    answer("get", "stopped");
    assert_ended(&second, 0);
}

Test(lifecycle, a_queued_verb_goes_with_its_waiter) {
    lifecycle_change(box, API_PAUSE, 0, watch(&first));
    waiter_leave(&first.waiter);
    cr_assert_str_eq(pending_calls(), "withdrawn");
    cr_assert_eq(box->falling_asleep, 0);
    cr_assert_eq(account->holds, 0);
}

Test(lifecycle, a_sent_verb_is_seen_through_and_its_failure_shown) {
    lifecycle_change(box, API_PAUSE, 0, watch(&first));
    send_only("pause");
    waiter_leave(&first.waiter);
    cr_assert_null(box->errors.late);
    refuse("pause", EDQUOT, 402, false);
    cr_assert_not_null(box->errors.late);
}

Test(lifecycle, verbs_for_one_sandbox_keep_their_order) {
    lifecycle_change(box, API_PAUSE, 0, watch(&first));
    lifecycle_change(box, API_RESUME, 0, watch(&second));
    cr_assert_str_eq(pending_calls(), "pause");
    answer("pause", NULL);
    answer("get", "paused");
    answer("resume", NULL);
    answer("get", "running");
    assert_ended(&first, 0);
    assert_ended(&second, 0);
}

Test(lifecycle, closing_waits_only_for_what_ends_a_bill) {
    struct outcome_seen closed;
    lifecycle_change(box, API_STOP, 0, watch(&first));
    lifecycle_change(box, API_EXTEND, 60, watch(&second));
    account_close(account, watch(&closed));
    waiter_leave(&closed.waiter);
    assert_ended(&second, ESHUTDOWN);
    cr_assert_str_eq(pending_calls(), "stop withdrawn");
    cr_assert_eq(account->holds, 1);
}

Test(lifecycle, a_destroy_needs_the_service_s_word) {
    lifecycle_change(box, API_DESTROY, 0, watch(&first));
    refuse("destroy", ENOENT, 404, false);
    refuse("list", EIO, 404, false);
    assert_ended(&first, EIO);
    cr_assert_eq(box->phase, SANDBOX_RUNNING);
    lifecycle_change(box, API_DESTROY, 0, watch(&second));
    answer("destroy", NULL);
    answer("list", "running"); /* it lags */
    answer("list", NULL);
    assert_ended(&second, 0);
    cr_assert_eq(box->phase, SANDBOX_GONE);
}

Test(lifecycle, a_create_of_unknown_outcome_is_taken_up_and_not_made_twice) {
    const struct api_blueprint blueprint = {"box", .timeout_sec = -1, .persistent = -1};
    lifecycle_create(account, &blueprint, NULL, watch(&first));
    answer("list", NULL);
    refuse("create", EIO, 0, true);
    refuse("list", EIO, 0, true);
    assert_ended(&first, EIO);
    lifecycle_create(account, &blueprint, NULL, watch(&second));
    answer("list", "running");
    assert_ended(&second, 0);
    cr_assert_str_empty(pending_calls());
}

Test(lifecycle, edits_of_one_queue_run_one_at_a_time) {
    lifecycle_set_idle(box, 0, watch(&first));
    lifecycle_set_idle(box, 0, watch(&second));
    refuse("rename", EIO, 0, true); /* the stand-in's name for every setting */
    cr_assert_str_eq(pending_calls(), "get");
    answer("get", "running");
    assert_ended(&first, 0);
    cr_assert_eq(second.wakes, 0);
    refuse("rename", EINVAL, 422, false);
    assert_ended(&second, EINVAL);
}

Test(lifecycle, a_change_does_not_wait_for_an_edit) {
    lifecycle_set_idle(box, 0, watch(&first));
    send_only("rename");
    lifecycle_change(box, API_PAUSE, 0, watch(&second));
    cr_assert_str_eq(pending_calls(), "rename pause");
}

Test(lifecycle, an_edit_that_ends_a_bill_outlasts_its_waiter_and_the_closing) {
    struct outcome_seen closed;
    lifecycle_set_idle(box, 0, watch(&first));
    lifecycle_set_always_on(box, false, watch(&second));
    waiter_leave(&second.waiter);
    account_close(account, watch(&closed));
    waiter_leave(&closed.waiter);
    assert_ended(&first, ESHUTDOWN);
    answer("rename", NULL);
    cr_assert_eq(account->holds, 1);
    answer("get", "running");
    cr_assert_eq(account->holds, 0);
}
