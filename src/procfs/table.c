#include "miosafs/procfs/table.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WATCH_NS 250000000
#define PROCESSES_MAX 65536
#define KERNEL_THREAD 0x00200000

struct procfs_reading {
    int pid;
    unsigned long long born, ticks, resident_pages;
};

/* Ends it with a NUL. */
static size_t read_file(DIR *proc, int pid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "%d/%s", pid, name);
    int fd = openat(dirfd(proc), path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = fd < 0 ? 0 : read(fd, text, capacity - 1);
    size_t size = count > 0 ? (size_t)count : 0;
    if (fd >= 0)
        close(fd);
    text[size] = '\0';
    return size;
}

static bool look(DIR *proc, int pid, struct procfs_reading *reading) {
    enum {
        PARENT = 4, /* as proc(5) counts them */
        FLAGS = 9,
        USER_TICKS = 14,
        SYSTEM_TICKS,
        BORN = 22,
        RESIDENT_PAGES = 24
    };
    char line[1024];
    read_file(proc, pid, "stat", line, sizeof line);
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") S");
    unsigned long long fields[RESIDENT_PAGES + 1] = {0};
    for (size_t i = PARENT; i <= RESIDENT_PAGES; i++)
        fields[i] = strtoull(at, &at, 10);
    *reading = (struct procfs_reading){pid, fields[BORN], fields[USER_TICKS] + fields[SYSTEM_TICKS],
                                       fields[RESIDENT_PAGES]};
    return !(fields[FLAGS] & KERNEL_THREAD);
}

static size_t look_at_all(DIR *proc, struct procfs_reading readings[PROCESSES_MAX]) {
    char self[16] = "";
    long own =
        readlinkat(dirfd(proc), "self", self, sizeof self - 1) > 0 ? strtol(self, NULL, 10) : 0;
    size_t count = 0;
    rewinddir(proc);
    for (const struct dirent *entry; count < PROCESSES_MAX && (entry = readdir(proc));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        count += pid > 0 && pid != own && look(proc, pid, &readings[count]);
    }
    return count;
}

static int by_pid(const void *left, const void *right) {
    return ((const struct procfs_reading *)left)->pid - ((const struct procfs_reading *)right)->pid;
}

static int busiest_first(const void *left_reading, const void *right_reading) {
    const struct procfs_reading *left = left_reading, *right = right_reading;
    if (left->ticks != right->ticks)
        return left->ticks < right->ticks ? 1 : -1;
    if (left->resident_pages != right->resident_pages)
        return left->resident_pages < right->resident_pages ? 1 : -1;
    return by_pid(left, right);
}

static void read_command(DIR *proc, struct procfs_row *row) {
    size_t size = read_file(proc, row->pid, "cmdline", row->command, sizeof row->command);
    if (size == 0)
        size = read_file(proc, row->pid, "comm", row->command, sizeof row->command);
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

static size_t fill(DIR *proc, struct procfs_reading *before, struct procfs_reading *after,
                   struct procfs_row *rows) {
    double began = seconds_now();
    size_t before_count = look_at_all(proc, before);
    qsort(before, before_count, sizeof *before, by_pid);
    nanosleep(&(struct timespec){.tv_nsec = WATCH_NS}, NULL);
    double ticks = (seconds_now() - began) * (double)sysconf(_SC_CLK_TCK);
    size_t count = look_at_all(proc, after);
    for (size_t i = 0; i < count; i++) {
        const struct procfs_reading *earlier =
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
    struct procfs_reading *readings = malloc(sizeof *readings * 2 * PROCESSES_MAX);
    struct procfs_row *rows = readings ? malloc(PROCFS_ROWS_MAX * sizeof *rows) : NULL;
    if (rows)
        *count = fill(directory, readings, readings + PROCESSES_MAX, rows);
    free(readings);
    closedir(directory);
    return rows;
}
