#include "miosafs/guest/holder.h"

#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>

#define LINE_MAX_BYTES 256
#define TMPFS_MAGIC 0x01021994
#define RAMFS_MAGIC 0x858458f6

static char earlier_cpu[LINE_MAX_BYTES];

static bool starts_with(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

/* Returns the number of CPUs. */
static int read_cpu(char total[LINE_MAX_BYTES]) {
    FILE *file = fopen("/proc/stat", "re");
    int count = 0;
    *total = '\0';
    for (char line[LINE_MAX_BYTES];
         file && fgets(line, sizeof line, file) && starts_with(line, "cpu");) {
        if (starts_with(line, "cpu "))
            memcpy(total, line, sizeof line);
        else
            count++;
    }
    if (file)
        fclose(file);
    return count;
}

void sample_begin(void) {
    read_cpu(earlier_cpu);
}

/* The first line of the file that starts with `prefix`. */
static void copy_line(FILE *out, const char *label, const char *path, const char *prefix) {
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (char line[LINE_MAX_BYTES]; fgets(line, sizeof line, file);) {
        if (starts_with(line, prefix)) {
            fprintf(out, "%s%s", label, line);
            break;
        }
    }
    fclose(file);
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

size_t sample_take(char text[SAMPLE_MAX]) {
    FILE *out = fmemopen(text, SAMPLE_MAX, "w");
    if (!out)
        return 0;
    fputs(earlier_cpu, out);
    int cpu_count = read_cpu(earlier_cpu);
    fprintf(out, "%scpus %d\n", earlier_cpu, cpu_count);
    copy_line(out, "boot ", "/proc/sys/kernel/random/boot_id", "");
    copy_line(out, "load ", "/proc/loadavg", "");
    copy_line(out, "", "/proc/meminfo", "MemTotal:");
    copy_line(out, "", "/proc/meminfo", "MemAvailable:");
    describe_disk(out, "/");
    describe_disk(out, "/workspace");
    fclose(out);
    return strnlen(text, SAMPLE_MAX);
}
