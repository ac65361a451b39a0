/* When a sandbox is probed, and who shares the result. Nothing is sampled unless it is read. */
#pragma once

#include "miosafs/core/report.h"
#include "miosafs/core/sandbox.h"

/* Never fails: trouble becomes the report's `health` and `reason`. */
void metrics_sample(struct sandbox *sandbox, struct waiter *waiter);

/* The latest report, borrowed; NULL before the first. */
GBytes *metrics_text(const struct sandbox *sandbox);
const struct report *metrics_report(const struct sandbox *sandbox);

/* The last report that had figures, or NULL. */
const struct report *metrics_last_sample(const struct sandbox *sandbox, int64_t *age_ms);

/* The sandbox's state has changed, so the latest report must not be shared any more. */
void metrics_expire(struct metrics *metrics);
void metrics_destroy(struct metrics *metrics);
