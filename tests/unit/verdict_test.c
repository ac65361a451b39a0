#include "../../src/core/guest/channel/verdict.h"

#include <criterion/criterion.h>

static bool holds(struct channel_verdict *verdict, uint64_t resumes, int64_t now_ms) {
    verdict_review(verdict, resumes, now_ms);
    return verdict->is_unavailable;
}

Test(verdict, lasts_twice_as_long_each_time_up_to_a_limit) {
    static const int64_t minutes[] = {1, 2, 4, 8, 16, 32, 32};
    struct channel_verdict verdict = {0};
    int64_t now = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(minutes); i++) {
        cr_assert_eq(verdict_give(&verdict, "full", 1, now), i == 0);
        now += minutes[i] * 60000;
        cr_assert(holds(&verdict, 1, now - 1));
        cr_assert_not(holds(&verdict, 1, now));
    }
}

Test(verdict, a_resume_lifts_it_and_the_next_is_short_again) {
    struct channel_verdict verdict = {0};
    verdict_give(&verdict, "full", 1, 0);
    verdict_give(&verdict, "full", 1, 0);
    cr_assert_not(holds(&verdict, 2, 0));
    verdict_give(&verdict, "full", 2, 0);
    cr_assert_not(holds(&verdict, 2, VERDICT_FIRST_MS));
}

Test(verdict, the_evidence_for_one_does_not_count_for_the_next) {
    const struct verdict_evidence damage = {BRIDGE_DAMAGED, .is_answered = true, .is_proven = true};
    const struct verdict_evidence stall = {BRIDGE_STALLED, .is_opening = true};
    struct channel_verdict verdict = {0};
    for (int round = 0; round < 2; round++) {
        cr_assert_not(verdict_weigh(&verdict, &damage, 0));
        cr_assert_not(verdict_weigh(&verdict, &damage, 0));
        cr_assert(verdict_weigh(&verdict, &damage, 0));
        cr_assert_not(verdict_weigh(&verdict, &stall, 0));
        cr_assert(verdict_weigh(&verdict, &stall, 0));
        verdict_give(&verdict, "rubbish", 1, 0);
    }
}
