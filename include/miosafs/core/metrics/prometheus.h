/* Every sandbox in Prometheus text format: `.miosa/metrics.prom`. */
#pragma once

#include "miosafs/api/types.h"
#include "miosafs/core/metrics/report.h"

/* A negative number or a NULL is unknown, and is left out. No two rows have the same id. */
struct prometheus_row {
    const char *name, *id, *state, *size;
    int64_t cpu_count, memory_bytes, disk_bytes, time_left_ms;
    const struct report *latest; /* whatever its health */
    const struct report *sample; /* the last good one */
    int64_t sample_age_ms;
    const char *health;
    const struct api_usage *usage;
};

/* `usage` is the account's, or NULL. The caller unrefs the result. */
GBytes *prometheus_text(const struct prometheus_row *rows, size_t count, bool service_up,
                        const struct api_usage *usage);
