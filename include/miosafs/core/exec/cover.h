/* Follows a command's latest run, so that the sandbox's timeouts cover it while it is kept. */
#pragma once

#include "miosafs/core/exec/run.h"

/* Zero it. */
struct cover {
    struct run *run; /* borrowed */
    enum {
        COVER_NONE,
        COVER_AT_START, /* it is kept, and has yet to run */
        COVER_GIVEN,
        COVER_ASSUMED, /* another mount kept it, and may have failed to cover it */
    } state;
    struct waiter changed;
};

/* Before the run starts, or once it is restored. */
void cover_follow(struct cover *cover, struct run *run);
void cover_finish(struct cover *cover);

/* session_keep, which also waits for the sandbox's timeouts. */
void cover_keep(struct cover *cover, bool is_kept, struct waiter *waiter);

/* After run_limit_time. */
void cover_shorten(struct cover *cover);
