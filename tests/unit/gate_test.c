#include "miosafs/core/exec/command.h"
#include "miosafs/core/guest/gate.h"
#include "miosafs/core/lifecycle/lifecycle.h"
#include "miosafs/core/terminal/terminal.h"
#include "stand_in.h"

#include <criterion/criterion.h>
#include <errno.h>

TestSuite(gate, .init = stand_in_start, .fini = stand_in_stop);

static struct gate_pass pass;
static struct outcome_seen passed, verb;

static void on_done(struct gate_pass *unused G_GNUC_UNUSED, const struct fault *fault) {
    passed.waiter.wake(&passed.waiter, fault);
}

static void enter(enum intent intent, const struct moment *answered) {
    watch(&passed);
    pass = (struct gate_pass){box, intent, .answered = answered, .done = on_done};
    gate_enter(&pass);
}

static void assert_outcome(int code, bool is_shut) {
    cr_assert_eq(passed.wakes, 1);
    cr_assert_eq(passed.code, code, "errno %d", passed.code);
    cr_assert_eq(pass.is_shut, is_shut);
}

Test(gate, a_sandbox_just_seen_running_costs_no_request) {
    enter(MUST_NOT_WAKE, NULL);
    assert_outcome(0, false);
    cr_assert_str_empty(pending_calls());
}

Test(gate, only_what_may_wake_trusts_an_old_state) {
    age_facts(60000);
    enter(MAY_WAKE, NULL);
    assert_outcome(0, false);
    enter(MUST_NOT_WAKE, NULL);
    cr_assert_eq(passed.wakes, 0);
    answer("get", "paused");
    assert_outcome(EHOSTDOWN, true);
    cr_assert_str_empty(pending_calls());
}

Test(gate, an_open_channel_stands_in_for_the_state_only_for_a_while) {
    box->has_open_channel = true;
    account->settings.linger_ms = 300000;
    for (int wakes = 1; wakes >= 0; wakes--) {
        age_facts(wakes ? 320000 : 340000);
        watch(&passed);
        pass = (struct gate_pass){box, MUST_NOT_WAKE, .done = on_done, .takes_channel = true};
        gate_enter(&pass);
        cr_assert_eq(passed.wakes, wakes);
    }
    answer("get", "paused");
    assert_outcome(EHOSTDOWN, true);
}

Test(gate, no_state_but_running_lets_in_what_must_not_wake) {
    static const char *const states[] = {"paused", "stopped", "starting", "error", "novel"};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        learn_state(states[i]);
        enter(MUST_NOT_WAKE, NULL);
        assert_outcome(EHOSTDOWN, true);
    }
    learn_state("destroyed");
    enter(MUST_NOT_WAKE, NULL);
    assert_outcome(ENOENT, true);
    cr_assert_str_empty(pending_calls());
}

Test(gate, a_failed_look_is_not_a_sleeping_sandbox) {
    age_facts(60000);
    enter(MUST_NOT_WAKE, NULL);
    refuse("get", EIO, 500, true);
    assert_outcome(EIO, false);
}

Test(gate, an_answered_call_is_proof_until_something_newer_is_known) {
    age_facts(60000);
    struct moment answered = {++account->ticks, clock_ms()};
    enter(MUST_NOT_WAKE, &answered);
    assert_outcome(0, false);
    sandbox_distrust_facts(box);
    enter(MUST_NOT_WAKE, &answered);
    answer("get", "running");
    assert_outcome(0, false);
}

Test(gate, it_closes_behind_a_call_that_has_queued) {
    struct fault fault;
    enter(MUST_NOT_WAKE, NULL);
    cr_assert(gate_is_still_open(&pass, &fault));
    age_facts(2000);
    cr_assert(!gate_is_still_open(&pass, &fault) && fault.code == ESTALE);
    learn_state("running");
    lifecycle_change(box, API_PAUSE, 0, watch(&verb));
    cr_assert(!gate_is_still_open(&pass, &fault) && fault.code == EHOSTDOWN);
}

Test(gate, a_refusal_wakes_once_and_only_if_it_may) {
    const struct fault asleep = {.code = EHOSTDOWN};
    enter(MUST_NOT_WAKE, NULL);
    cr_assert_not(gate_reenter(&pass, &asleep));
    enter(MAY_WAKE, NULL);
    cr_assert_not(gate_reenter(&pass, &(struct fault){.code = EIO}));
    watch(&passed);
    cr_assert(gate_reenter(&pass, &asleep));
    answer("get", "stopped");
    answer("resume", NULL);
    answer("get", "running");
    assert_outcome(0, false);
    cr_assert_not(gate_reenter(&pass, &asleep));
}

Test(gate, a_terminal_and_a_command_both_wait_out_the_mount_s_pause_and_share_one_resume) {
    struct fault fault;
    lifecycle_change(box, API_PAUSE, 0, watch(&verb));
    cr_assert(terminals_add(box, "shell", &fault) && commands_add(box, "job", &fault));
    struct command *command = commands_find(box, "job");
    cr_assert(command_begin_draft(command, &fault) && command_write_draft(command, ":", 1, &fault));
    command_end_draft(command);
    answer("pause", NULL);
    answer("get", "paused");
    cr_assert(verb.wakes == 1 && verb.code == 0);
    answer("resume", NULL);
    cr_assert_eq(starts_so_far(), 0);
    answer("get", "running");
    await_starts(2);
    cr_assert_str_empty(pending_calls());
}
