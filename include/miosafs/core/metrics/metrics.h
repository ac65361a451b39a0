/* When a sandbox is probed, and who shares the result. Nothing is probed unless it is read. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/metrics/report.h"

/* Never fails: trouble becomes the report's `health` and `reason`. */
void metrics_sample(struct sandbox *sandbox, struct waiter *waiter);

/* The one entry for a sample's text, whoever brings it. False if it holds no figure. */
bool metrics_take_sample(struct sandbox *sandbox, const char *text, size_t size, bool is_fed);

/* A report with no figures; and taking one that says why a feed gives none. */
struct report metrics_trouble(const struct sandbox *sandbox, enum health health,
                              const char *reason);
void metrics_take_trouble(struct sandbox *sandbox, const struct report *report);

/* Of one that does not run. */
enum health metrics_health_of_phase(const struct sandbox *sandbox);

/* The latest report, borrowed; NULL before the first. */
GBytes *metrics_text(const struct sandbox *sandbox);
const struct report *metrics_report(const struct sandbox *sandbox);

/* That report if it is at most 5 s old, and the sandbox has not changed its state since. */
const struct report *metrics_current(const struct sandbox *sandbox);

/* The health by what the guest has just sent with a job's news, or by that report; or false. */
bool metrics_of_moment(const struct sandbox *sandbox, struct report *report);

/* From that report, or from a state other than running; NULL if it is not known. */
const char *metrics_health_now(const struct sandbox *sandbox);

/* Whether a read now would get that report. */
bool metrics_is_shared(const struct sandbox *sandbox);

/* The last report that had figures, or NULL. */
const struct report *metrics_last_sample(const struct sandbox *sandbox, int64_t *age_ms);

/* Gives `processes`; only its header if the sandbox sleeps or has no list. It wakes nothing. */
void processes_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter);
