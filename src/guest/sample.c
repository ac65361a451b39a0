#include "miosafs/guest/holder.h"

#include "miosafs/guest/loop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

#define LINE_MAX_BYTES 256
#define TMPFS_MAGIC 0x01021994
#define RAMFS_MAGIC 0x858458f6

/* Between two readings of the CPU, for a figure that means something. */
#define CPU_SPAN_MIN_MS 200

struct cpu_ticks {
    char line[LINE_MAX_BYTES];
    int count; /* of CPUs */
    int64_t read_at;
};

static struct cpu_ticks last_of_series;

static bool starts_with(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

static struct cpu_ticks read_cpu(void) {
    FILE *file = fopen("/proc/stat", "re");
    struct cpu_ticks ticks = {.read_at = loop_now()};
    for (char line[LINE_MAX_BYTES];
         file && fgets(line, sizeof line, file) && starts_with(line, "cpu");) {
        if (starts_with(line, "cpu "))
            memcpy(ticks.line, line, sizeof line);
        else
            ticks.count++;
    }
    if (file)
        fclose(file);
    return ticks;
}

void sample_begin(void) {
    last_of_series = read_cpu();
}

/* The first line of the file that starts with `prefix`. */
static bool find_line(const char *path, const char *prefix, char line[LINE_MAX_BYTES]) {
    FILE *file = fopen(path, "re");
    bool is_found = false;
    while (file && !is_found && fgets(line, LINE_MAX_BYTES, file))
        is_found = starts_with(line, prefix);
    if (file)
        fclose(file);
    return is_found;
}

static void copy_line(FILE *out, const char *label, const char *path, const char *prefix) {
    char line[LINE_MAX_BYTES];
    if (find_line(path, prefix, line))
        fprintf(out, "%s%s", label, line);
}

/* As `df -Pk` prints it, but for the percentage, which nobody reads. */
static void describe_disk(FILE *out, const char *path) {
    struct statfs disk;
    if (statfs(path, &disk) != 0)
        return;
    unsigned long long unit = (unsigned long long)(disk.f_frsize ? disk.f_frsize : disk.f_bsize);
    bool is_in_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;
    fprintf(out, "%s %llu %llu %llu -%% %s\n", is_in_memory ? "tmpfs" : "disk",
            disk.f_blocks * unit / 1024, (disk.f_blocks - disk.f_bfree) * unit / 1024,
            disk.f_bavail * unit / 1024, path);
}

static size_t describe(char text[WIRE_SAMPLE_MAX], const char *earlier,
                       const struct cpu_ticks *cpu) {
    FILE *out = fmemopen(text, WIRE_SAMPLE_MAX, "w");
    if (!out)
        return 0;
    fprintf(out, "%s%scpus %d\n", earlier, cpu->line, cpu->count);
    copy_line(out, "boot ", "/proc/sys/kernel/random/boot_id", "");
    copy_line(out, "load ", "/proc/loadavg", "");
    copy_line(out, "", "/proc/meminfo", "MemTotal:");
    copy_line(out, "", "/proc/meminfo", "MemAvailable:");
    describe_disk(out, "/");
    describe_disk(out, "/workspace");
    fclose(out);
    return strnlen(text, WIRE_SAMPLE_MAX);
}

size_t sample_take(char text[WIRE_SAMPLE_MAX]) {
    struct cpu_ticks earlier = last_of_series;
    last_of_series = read_cpu();
    return describe(text, earlier.line, &last_of_series);
}

/* As in "0.20 0.18 0.12 1/80 11206", where the one is the caller. */
static long others_runnable(void) {
    char line[LINE_MAX_BYTES];
    char *slash = find_line("/proc/loadavg", "", line) ? strchr(line, '/') : NULL;
    const char *word = slash ? memrchr(line, ' ', (size_t)(slash - line)) : NULL;
    return word ? strtol(word, NULL, 10) - 1 : 0;
}

/* A command that has used every CPU, and has ended, leaves nothing to warn of. */
size_t sample_take_of_moment(char text[WIRE_SAMPLE_MAX]) {
    static struct cpu_ticks older, newer;
    struct cpu_ticks cpu = read_cpu();
    if (cpu.read_at - newer.read_at >= CPU_SPAN_MIN_MS) {
        older = newer;
        newer = cpu;
    }
    return describe(text, others_runnable() >= cpu.count ? older.line : "", &cpu);
}

int64_t sample_memory_kills(void) {
    static const char key[] = "oom_kill ";
    char line[LINE_MAX_BYTES];
    return find_line("/proc/vmstat", key, line) ? strtoll(line + strlen(key), NULL, 10) : -1;
}
