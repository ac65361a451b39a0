/* What `metrics` and `metrics.json` say about one sandbox. */
#pragma once

#include "miosafs/core/metrics/sample.h"

#include <glib.h>

enum health {
    HEALTH_OK,
    HEALTH_WARNING,
    HEALTH_UNRESPONSIVE,
    HEALTH_ASLEEP,
    HEALTH_FAILED,
    HEALTH_UNKNOWN,
};

struct report {
    char state[32]; /* empty: left out */
    enum health health;
    char reason[320]; /* empty: left out */
    struct figures figures;
    int64_t sampled_at; /* Unix seconds; 0: left out */
};

const char *health_name(enum health health);

/* Sets `health` to ok or warning, and `reason`, from the figures. */
void report_judge(struct report *report);

/* Whether both have the same state, health and reason. */
bool report_has_same_health(const struct report *left, const struct report *right);

/* The same keys in both; what the text leaves out is null in JSON. The caller unrefs the result. */
GBytes *report_text(const struct report *report);
GBytes *report_json(const struct report *report);
