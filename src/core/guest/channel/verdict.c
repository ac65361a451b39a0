#include "verdict.h"

#include <errno.h>

/* Until a hello has come, this many mean that it cannot work. A break may be the link's doing. */
#define STRIKES_MAX 6
#define STALL_STRIKES 3
#define DAMAGES_MAX 3
#define DAMAGE_MEMORY_MS 60000

bool verdict_weigh(struct channel_verdict *verdict, const struct verdict_evidence *evidence,
                   int64_t now_ms) {
    if (evidence->how == BRIDGE_DAMAGED) {
        verdict->damages =
            now_ms - verdict->damaged_at < DAMAGE_MEMORY_MS ? verdict->damages + 1 : 1;
        verdict->damaged_at = now_ms;
        return !evidence->is_proven || verdict->damages >= DAMAGES_MAX;
    }
    if (evidence->how == BRIDGE_UNFIT)
        return evidence->is_opening;
    if (evidence->how != BRIDGE_REFUSED && !evidence->is_answered)
        verdict->strikes += evidence->how == BRIDGE_STALLED ? STALL_STRIKES : 1;
    return !evidence->is_proven && verdict->strikes >= STRIKES_MAX;
}

bool verdict_give(struct channel_verdict *verdict, const char *cause, uint64_t resumes,
                  int64_t now_ms) {
    bool is_new = !g_str_equal(cause, verdict->why.cause);
    int64_t last_ms = resumes == verdict->resumes && !is_new ? verdict->lasts_ms : 0;
    *verdict = (struct channel_verdict){
        .is_unavailable = true,
        .given_at = now_ms,
        .lasts_ms = CLAMP(2 * last_ms, VERDICT_FIRST_MS, VERDICT_LONGEST_MS),
        .resumes = resumes,
    };
    fault_set(&verdict->why, ENOTSUP,
              "once that is cured, write `resume` to the sandbox's ctl, or wait for the next try",
              "%s", cause);
    return is_new;
}

void verdict_review(struct channel_verdict *verdict, uint64_t resumes, int64_t now_ms) {
    if (resumes != verdict->resumes || now_ms - verdict->given_at >= verdict->lasts_ms)
        verdict->is_unavailable = false;
}
