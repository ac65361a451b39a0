/* Fetches `processes` or `ports` once for all readers: over an open channel, or from the service.
 */
#pragma once

#include "miosafs/core/guest/gate.h"

/* A sandbox's part. While it is under way, it has a `source` and holds the sandbox. */
struct table_query {
    struct gate_pass pass;
    const struct table_source *source;
    GArray *rows; /* or NULL */
    bool has_rechecked;
    struct waitlist done;
};

/* `guest_answered`, with no rows on failure, and `gate_passed` must lead to table_query_finish. */
struct table_source {
    const char *report; /* miosafs-guest's name for it */
    GArray *(*parse)(GBytes *report);
    void (*guest_answered)(struct table_query *query);
    void (*gate_passed)(struct gate_pass *pass, const struct fault *fault);
    GBytes *(*format)(const struct table_query *query, const GArray *more);
};

void table_query_start(const struct table_source *source, struct sandbox *sandbox,
                       bool may_ask_guest, struct bytes_waiter *waiter);
void table_query_finish(struct table_query *query, const GArray *more, const struct fault *fault);
