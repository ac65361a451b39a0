#include "miosafs/procfs/table.h"

#include "miosafs/procfs/process.h"

#include <dirent.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WATCH_NS 250000000
#define PROCESSES_MAX 65536

static size_t look_at_all(const char *proc, DIR *directory,
                          struct procfs_process readings[PROCESSES_MAX]) {
    char self[16] = "";
    long own = readlinkat(dirfd(directory), "self", self, sizeof self - 1) > 0
                   ? strtol(self, NULL, 10)
                   : 0;
    size_t count = 0;
    rewinddir(directory);
    for (pid_t pid; count < PROCESSES_MAX && (pid = procfs_next_id(directory));)
        count += pid != own && procfs_look(proc, pid, &readings[count]) &&
                 !readings[count].is_kernel_thread;
    return count;
}

static int by_pid(const void *left, const void *right) {
    return ((const struct procfs_process *)left)->pid - ((const struct procfs_process *)right)->pid;
}

static int busiest_first(const void *left_reading, const void *right_reading) {
    const struct procfs_process *left = left_reading, *right = right_reading;
    if (left->ticks != right->ticks)
        return left->ticks < right->ticks ? 1 : -1;
    if (left->resident_pages != right->resident_pages)
        return left->resident_pages < right->resident_pages ? 1 : -1;
    return by_pid(left, right);
}

static void read_command(const char *proc, struct procfs_row *row) {
    size_t size = procfs_read(proc, row->pid, "cmdline", row->command, sizeof row->command);
    if (size == 0)
        size = procfs_read(proc, row->pid, "comm", row->command, sizeof row->command);
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)row->command[i] < ' ')
            row->command[i] = ' ';
    }
    while (size > 0 && row->command[size - 1] == ' ')
        row->command[--size] = '\0';
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static size_t fill(const char *proc, DIR *directory, struct procfs_process *before,
                   struct procfs_process *after, struct procfs_row *rows) {
    double began = seconds_now();
    size_t before_count = look_at_all(proc, directory, before);
    qsort(before, before_count, sizeof *before, by_pid);
    nanosleep(&(struct timespec){.tv_nsec = WATCH_NS}, NULL);
    double ticks = (seconds_now() - began) * (double)sysconf(_SC_CLK_TCK);
    size_t count = look_at_all(proc, directory, after);
    for (size_t i = 0; i < count; i++) {
        const struct procfs_process *earlier =
            bsearch(&after[i], before, before_count, sizeof *before, by_pid);
        if (earlier && earlier->born == after[i].born && earlier->ticks <= after[i].ticks)
            after[i].ticks -= earlier->ticks;
    }
    qsort(after, count, sizeof *after, busiest_first);
    count = count < PROCFS_ROWS_MAX ? count : PROCFS_ROWS_MAX;
    for (size_t i = 0; i < count; i++) {
        rows[i].pid = after[i].pid;
        rows[i].cpu_permille = (unsigned)(1000 * (double)after[i].ticks / ticks);
        rows[i].resident_bytes = after[i].resident_pages * (unsigned)getpagesize();
        read_command(proc, &rows[i]);
    }
    return count;
}

struct procfs_row *procfs_table(const char *proc, size_t *count) {
    DIR *directory = opendir(proc);
    if (!directory)
        return NULL;
    struct procfs_process *readings = malloc(sizeof *readings * 2 * PROCESSES_MAX);
    struct procfs_row *rows = readings ? malloc(PROCFS_ROWS_MAX * sizeof *rows) : NULL;
    if (rows)
        *count = fill(proc, directory, readings, readings + PROCESSES_MAX, rows);
    free(readings);
    closedir(directory);
    return rows;
}
