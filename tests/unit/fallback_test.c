#include "../../src/core/guest/channel/fallback.h"

#include <criterion/criterion.h>
#include <errno.h>

static bool holds(struct fallback *fallback, uint64_t resumes, int64_t now_ms) {
    fallback_expire(fallback, resumes, now_ms);
    return fallback->is_unavailable;
}

Test(fallback, lasts_twice_as_long_each_time_up_to_a_limit) {
    static const int64_t minutes[] = {1, 2, 4, 8, 16, 32, 32};
    struct fallback fallback = {0};
    int64_t now = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(minutes); i++) {
        cr_assert_eq(fallback_begin(&fallback, "full", 1, now), i == 0);
        now += minutes[i] * 60000;
        cr_assert(holds(&fallback, 1, now - 1));
        cr_assert_not(holds(&fallback, 1, now));
    }
}

Test(fallback, a_resume_lifts_it_and_the_next_is_short_again) {
    struct fallback fallback = {0};
    fallback_begin(&fallback, "full", 1, 0);
    fallback_begin(&fallback, "full", 1, 0);
    cr_assert_not(holds(&fallback, 2, 0));
    fallback_begin(&fallback, "full", 2, 0);
    cr_assert_not(holds(&fallback, 2, FALLBACK_FIRST_MS));
}

Test(fallback, the_evidence_for_one_does_not_count_for_the_next) {
    const struct fallback_evidence damage = {BRIDGE_DAMAGED, .proof = PROOF_SELF_TEST};
    const struct fallback_evidence stall = {BRIDGE_STALLED, .is_opening = true};
    struct fallback fallback = {0};
    for (int round = 0; round < 2; round++) {
        cr_assert_eq(fallback_weigh(&fallback, &damage, 0), FALLBACK_NOT_YET);
        cr_assert_eq(fallback_weigh(&fallback, &damage, 0), FALLBACK_NOT_YET);
        cr_assert_eq(fallback_weigh(&fallback, &damage, 0), FALLBACK_UNAVAILABLE);
        cr_assert_eq(fallback_weigh(&fallback, &stall, 0), FALLBACK_NOT_YET);
        cr_assert_eq(fallback_weigh(&fallback, &stall, 0), FALLBACK_UNAVAILABLE);
        fallback_begin(&fallback, "rubbish", 1, 0);
    }
}

Test(fallback, each_kind_of_failure_has_its_verdict) {
    static const struct {
        struct fallback_evidence evidence;
        enum fallback_verdict verdict;
    } rows[] = {
        {{BRIDGE_REFUSED, EDQUOT, .is_opening = true}, FALLBACK_NO_TERMINAL},
        {{BRIDGE_REFUSED, EDQUOT, .is_opening = false}, FALLBACK_NOT_YET},
        {{BRIDGE_REFUSED, EDQUOT, .is_opening = true, .has_one_terminal = true}, FALLBACK_NOT_YET},
        {{BRIDGE_REFUSED, EIO, .is_opening = true, .earlier_failures = 1}, FALLBACK_NOT_YET},
        {{BRIDGE_REFUSED, EIO, .is_opening = true, .earlier_failures = 2}, FALLBACK_NO_TERMINAL},
        {{BRIDGE_UNFIT, EIO, .is_opening = true}, FALLBACK_UNAVAILABLE},
        {{BRIDGE_UNFIT, EIO, .is_opening = false}, FALLBACK_NOT_YET},
        {{BRIDGE_DAMAGED, EIO, .proof = PROOF_HELLO}, FALLBACK_UNAVAILABLE},
        {{BRIDGE_DAMAGED, EIO, .proof = PROOF_SELF_TEST}, FALLBACK_NOT_YET},
        {{BRIDGE_BROKEN, EIO, .is_opening = true}, FALLBACK_NOT_YET},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        cr_expect_eq(fallback_weigh(&(struct fallback){0}, &rows[i].evidence, 0), rows[i].verdict,
                     "row %zu", i);
}

Test(fallback, breaks_never_end_a_channel_that_has_passed_its_self_test) {
    const struct fallback_evidence stall = {BRIDGE_STALLED, EIO, .proof = PROOF_SELF_TEST};
    struct fallback fallback = {0};
    for (int i = 0; i < 100; i++)
        cr_assert_eq(fallback_weigh(&fallback, &stall, i), FALLBACK_NOT_YET);
}
