/* usage.c asks for one set of figures, and usage_account.c for a whole account's. */
#pragma once

#include "miosafs/core/metrics/usage.h"

/* The service settles costs this often. */
#define USAGE_RENEWAL_MS (5 * 60 * 1000)

/* One of the service's calls, and its last answer. Zero it. */
struct usage_source {
    struct api_usage usage;
    int64_t asked_at, answered_at; /* 0: never */
    bool is_asking, is_unsupported, has_failed;
    struct waitlist answered;
};

void usage_source_take(struct usage_source *source, const struct api_result *result);
struct api_usage usage_source_figures(const struct usage_source *source, int64_t max_age_ms);

/* Also while it is being asked for. */
bool usage_is_due(const struct sandbox *sandbox);
void usage_ask(struct sandbox *sandbox, struct waiter *waiter);
void usage_append(GString *out, const char *key, double figure);
