/* The one answer to "may I touch this sandbox now?". Most calls into a guest wake it. */
#pragma once

#include "miosafs/core/account/sandbox.h"

enum intent {
    MUST_NOT_WAKE, /* it passes only if the sandbox was seen running a moment ago */
    MAY_WAKE,      /* it resumes one that sleeps, or that this mount is pausing or stopping */
};

/* Set the first six fields and zero the rest. To give up, have `waiter` leave. */
struct gate_pass {
    struct sandbox *sandbox; /* borrowed */
    enum intent intent;
    bool reserved;
    const struct moment *answered; /* optional: a call that the guest answered, as proof */
    void (*done)(struct gate_pass *pass, const struct fault *fault); /* may come at once */
    bool takes_channel; /* the work goes over it if it is open, which then needs no other proof */

    bool is_shut; /* the fault is the sandbox's state, not a failure to learn it */
    bool has_woken;
    struct waiter waiter;
};

void gate_enter(struct gate_pass *pass);

/*
 * The service has refused a call that had passed. True if the gate now wakes the sandbox after all,
 * and `done` follows again; it does so once.
 */
bool gate_reenter(struct gate_pass *pass, const struct fault *refusal);

/* For MUST_NOT_WAKE, just before a call that has queued is sent. ESTALE: enter again. */
bool gate_is_still_open(const struct gate_pass *pass, struct fault *fault);
