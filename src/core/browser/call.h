/* Runs the script of a batch as a command does, with `env`, and collects its output. */
#pragma once

#include "miosafs/core/browser/batch.h"
#include "miosafs/core/exec/run.h"

#define CALL_ERROR_OUTPUT_MAX 4096

/* Set `done` and zero the rest. */
struct browser_call {
    void (*done)(struct browser_call *call, const struct fault *fault); /* never at once */
    GString *outputs[2];
    bool may_have_run;

    struct run *run;
    struct waiter news;
    struct timer ending;
};

void browser_call_start(struct browser_call *call, struct sandbox *sandbox,
                        const struct browser_batch *batch);

/* Ends it in the guest, if it is under way; no `done` follows. It can then be started again. */
void browser_call_finish(struct browser_call *call);
