/* From what a guest says of its /proc and its disks to figures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first line of /proc/stat, in ticks since boot. */
struct cpu_reading {
    bool valid;
    int64_t busy, idle;
    char boot_id[40]; /* empty if the guest has none */
};

/* A negative figure is unknown. Percentages are rounded to a tenth. */
struct figures {
    double cpu_pct, mem_pct, disk_pct, load1;
    int64_t cpu_count, mem_used_bytes, mem_total_bytes, disk_used_bytes, disk_total_bytes;
};

struct figures figures_unknown(void);

/*
 * `reading` holds the last sample's on entry (not valid if there is none, or it is too old), and
 * this one's on return. The output is the guest's, so any bytes are safe. Returns false if it
 * holds no figure at all.
 */
bool sample_parse(const char *output, size_t size, struct cpu_reading *reading,
                  struct figures *figures);
