#include "miosafs/core/guest/gate.h"

#include "miosafs/base/trace.h"
#include "miosafs/core/lifecycle/lifecycle.h"

#include <errno.h>

/* Entering asks for a little more, which leaves a call time for its turn. */
#define SEEN_RUNNING_MS 2000
#define SEEN_RUNNING_TO_ENTER_MS 1500

static bool was_seen_within(const struct gate_pass *pass, int64_t age_ms) {
    int64_t at = pass->sandbox->facts_at;
    if (pass->answered && pass->answered->tick > pass->sandbox->facts_tick)
        at = MAX(at, pass->answered->at);
    return clock_ms() - at < age_ms ||
           (pass->takes_channel && sandbox_is_proven_by_channel(pass->sandbox));
}

static void on_woken(struct waiter *waiter, const struct fault *fault) {
    struct gate_pass *pass = CONTAINER_OF(waiter, struct gate_pass, waiter);
    pass->done(pass, fault);
}

static void wake(struct gate_pass *pass) {
    trace("waking sandbox=%s", pass->sandbox->facts->id);
    pass->has_woken = true;
    pass->waiter.wake = on_woken;
    lifecycle_change(pass->sandbox, API_RESUME, 0, &pass->waiter);
}

static void on_state_known(struct waiter *waiter, const struct fault *fault) {
    struct gate_pass *pass = CONTAINER_OF(waiter, struct gate_pass, waiter);
    struct fault asleep;
    pass->is_shut = !fault && !sandbox_is_running(pass->sandbox, &asleep);
    pass->done(pass, pass->is_shut ? &asleep : fault);
}

void gate_enter(struct gate_pass *pass) {
    bool is_running = sandbox_is_running(pass->sandbox, &(struct fault){0});
    pass->is_shut = false;
    pass->waiter.wake = on_state_known;
    /* One that may wake trusts an old "running": if that is wrong, its call says so. */
    if (is_running && (pass->intent == MAY_WAKE || was_seen_within(pass, SEEN_RUNNING_TO_ENTER_MS)))
        pass->done(pass, NULL);
    else if (pass->intent == MAY_WAKE)
        wake(pass);
    else
        sandbox_refresh(pass->sandbox, SEEN_RUNNING_TO_ENTER_MS, pass->reserved, &pass->waiter);
}

bool gate_reenter(struct gate_pass *pass, const struct fault *refusal) {
    if (refusal->code == EHOSTDOWN || refusal->code == ENOENT)
        sandbox_distrust_facts(pass->sandbox);
    if (refusal->code != EHOSTDOWN || pass->intent != MAY_WAKE || pass->has_woken)
        return false;
    wake(pass);
    return true;
}

bool gate_is_still_open(const struct gate_pass *pass, struct fault *fault) {
    return sandbox_is_running(pass->sandbox, fault) &&
           (was_seen_within(pass, SEEN_RUNNING_MS) ||
            fault_set(fault, ESTALE, "try again in a minute",
                      "the rate limit or a busy sandbox held the call back for too long"));
}
