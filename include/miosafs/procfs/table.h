/* The processes of one /proc, the busiest first. It uses libc alone. */
#pragma once

#include <stddef.h>

#define PROCFS_ROWS_MAX 1000
#define PROCFS_COMMAND_MAX 256

struct procfs_row {
    int pid;
    unsigned cpu_permille; /* of one CPU */
    unsigned long long resident_bytes;
    char command[PROCFS_COMMAND_MAX]; /* cut if longer; a space for each ASCII control */
};

/*
 * Watches them for a quarter of a second. Kernel threads and the caller are left out. Returns the
 * rows, which the caller frees, or NULL with errno.
 */
struct procfs_row *procfs_table(const char *proc, size_t *count);
