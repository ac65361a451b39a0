#include "fallback.h"

#include <errno.h>

/* Strikes count until a self-test has passed. A mere break may be the network's fault. */
#define STRIKES_MAX 6
#define STRIKES_FOR_STALL 3
#define STRIKES_FOR_BREAK 1
#define DAMAGES_MAX 3
#define DAMAGE_MEMORY_MS 60000

static bool is_refused_for_good(const struct fallback_evidence *evidence) {
    /* A sandbox's only terminal may be our previous one, which is still being deleted. */
    bool may_pass =
        evidence->code == EIO || (evidence->code == EDQUOT && evidence->has_one_terminal);
    return evidence->is_opening &&
           (!may_pass || evidence->earlier_failures + 1 >= ATTEMPTS_TO_OPEN);
}

static bool cannot_work(struct fallback *fallback, const struct fallback_evidence *evidence,
                        int64_t now_ms) {
    bool is_proven = evidence->proof == PROOF_SELF_TEST;
    if (evidence->how == BRIDGE_DAMAGED) {
        fallback->damages =
            now_ms - fallback->damaged_at < DAMAGE_MEMORY_MS ? fallback->damages + 1 : 1;
        fallback->damaged_at = now_ms;
        return !is_proven || fallback->damages >= DAMAGES_MAX;
    }
    if (evidence->how == BRIDGE_UNFIT)
        return evidence->is_opening;
    if (evidence->proof == PROOF_NONE || evidence->is_testing)
        fallback->strikes +=
            evidence->how == BRIDGE_STALLED ? STRIKES_FOR_STALL : STRIKES_FOR_BREAK;
    return !is_proven && fallback->strikes >= STRIKES_MAX;
}

enum fallback_verdict fallback_weigh(struct fallback *fallback,
                                     const struct fallback_evidence *evidence, int64_t now_ms) {
    if (evidence->how == BRIDGE_REFUSED)
        return is_refused_for_good(evidence) ? FALLBACK_NO_TERMINAL : FALLBACK_NOT_YET;
    return cannot_work(fallback, evidence, now_ms) ? FALLBACK_UNAVAILABLE : FALLBACK_NOT_YET;
}

bool fallback_begin(struct fallback *fallback, const char *cause, uint64_t resumes,
                    int64_t now_ms) {
    bool is_new = !g_str_equal(cause, fallback->why.cause);
    int64_t last_ms = resumes == fallback->resumes && !is_new ? fallback->lasts_ms : 0;
    *fallback = (struct fallback){
        .is_unavailable = true,
        .given_at = now_ms,
        .lasts_ms = CLAMP(2 * last_ms, FALLBACK_FIRST_MS, FALLBACK_LONGEST_MS),
        .resumes = resumes,
    };
    fault_set(&fallback->why, ENOTSUP,
              "once that is cured, write `resume` to the sandbox's ctl, or wait for the next try",
              "%s", cause);
    return is_new;
}

void fallback_expire(struct fallback *fallback, uint64_t resumes, int64_t now_ms) {
    if (resumes != fallback->resumes || now_ms - fallback->given_at >= fallback->lasts_ms)
        fallback->is_unavailable = false;
}
