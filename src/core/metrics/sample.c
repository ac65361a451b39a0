#include "miosafs/core/metrics/sample.h"

#include "miosafs/base/text.h"

#include <string.h>

#define OUTPUT_LIMIT (64 * 1024)
#define MOST_TICKS (INT64_MAX / 16)
#define MOST_KIB (INT64_C(1) << 48) /* 256 PiB; gVisor says 8 EiB for "no limit" */
#define MOST_CPUS 65536
#define MOST_LOAD 1e6

struct disk {
    bool valid, is_in_memory;
    int64_t size_kib, used_kib, available_kib;
};

struct findings {
    struct cpu_reading earlier, latest;
    unsigned cpu_lines;
    char boot_id[sizeof(struct cpu_reading){0}.boot_id];
    int64_t mem_total_kib, mem_available_kib;
    struct disk root, workspace;
};

struct figures figures_unknown(void) {
    return (struct figures){-1, -1, -1, -1, -1, -1, -1, -1, -1};
}

static int64_t number_or_unknown(const char *word, int64_t min, int64_t max) {
    int64_t number;
    return text_to_number(word, min, max, &number) ? number : -1;
}

static double percent(int64_t part, int64_t whole) {
    return (double)(int64_t)(1000 * (double)part / (double)whole + 0.5) / 10;
}

static struct cpu_reading parse_cpu(char **columns) {
    /* The two guest columns that follow these are already counted in user and nice. */
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL
    };
    struct cpu_reading reading = {0};
    for (int i = USER; i <= STEAL && columns[i]; i++) {
        int64_t ticks = number_or_unknown(columns[i], 0, MOST_TICKS);
        if (ticks < 0)
            return (struct cpu_reading){0};
        *(i == IDLE || i == IOWAIT ? &reading.idle : &reading.busy) += ticks;
        reading.valid = i >= IDLE;
    }
    return reading;
}

static double parse_load(const char *word) {
    char *end;
    double load = g_ascii_strtod(word, &end);
    return g_ascii_isdigit(*word) && !*end && load <= MOST_LOAD ? load : -1;
}

/* A device's name may hold spaces or sit on a line of its own, so start from "41% /mount". */
static void parse_disk(char **words, struct findings *found) {
    static const char *const memory_devices[] = {"rootfs", "tmpfs", "ramfs", "devtmpfs", NULL};
    for (unsigned i = 0; words[i] && words[i + 1]; i++) {
        if (i < 3 || !g_str_has_suffix(words[i], "%") || words[i + 1][0] != '/')
            continue;
        struct disk disk = {
            .is_in_memory = g_strv_contains(memory_devices, words[0]),
            .size_kib = number_or_unknown(words[i - 3], 1, MOST_KIB),
            .used_kib = number_or_unknown(words[i - 2], 0, MOST_KIB),
        };
        /* Available is negative once root has used its reserve. */
        disk.valid = text_to_number(words[i - 1], -MOST_KIB, disk.size_kib, &disk.available_kib) &&
                     disk.used_kib >= 0 && disk.used_kib <= disk.size_kib;
        disk.available_kib = MAX(disk.available_kib, 0);
        if (disk.valid && disk.used_kib + disk.available_kib > 0)
            *(strcmp(words[i + 1], "/") == 0 ? &found->root : &found->workspace) = disk;
    }
}

static void parse_line(char *line, struct findings *found, struct figures *figures) {
    g_autoptr(GPtrArray) list = g_ptr_array_new_null_terminated(16, NULL, true);
    for (char *word, *rest = line; (word = strtok_r(rest, " \t\r", &rest));)
        g_ptr_array_add(list, word);
    if (list->len < 2)
        return;
    char **words = (char **)list->pdata;
    if (strcmp(words[0], "cpu") == 0) {
        found->earlier = found->latest;
        found->latest = parse_cpu(words + 1);
        found->cpu_lines++;
    } else if (strcmp(words[0], "cpus") == 0) {
        figures->cpu_count = number_or_unknown(words[1], 1, MOST_CPUS);
    } else if (strcmp(words[0], "boot") == 0) {
        g_strlcpy(found->boot_id, words[1], sizeof found->boot_id);
    } else if (strcmp(words[0], "load") == 0) {
        figures->load1 = parse_load(words[1]);
    } else if (strcmp(words[0], "MemTotal:") == 0) {
        found->mem_total_kib = number_or_unknown(words[1], 1, MOST_KIB);
    } else if (strcmp(words[0], "MemAvailable:") == 0) {
        found->mem_available_kib = number_or_unknown(words[1], 0, MOST_KIB);
    } else {
        parse_disk(words, found);
    }
}

static double cpu_percent(const struct cpu_reading *from, const struct cpu_reading *to) {
    if (!from->valid || !to->valid)
        return -1;
    int64_t busy = to->busy - from->busy, idle = to->idle - from->idle;
    return busy < 0 || idle < 0 || busy + idle == 0 ? -1 : percent(busy, busy + idle);
}

static void derive_memory(const struct findings *found, struct figures *figures) {
    if (found->mem_total_kib < 0)
        return;
    figures->mem_total_bytes = found->mem_total_kib * 1024;
    int64_t used_kib = found->mem_total_kib - found->mem_available_kib;
    if (found->mem_available_kib < 0 || used_kib < 0)
        return;
    figures->mem_used_bytes = used_kib * 1024;
    figures->mem_pct = percent(used_kib, found->mem_total_kib);
}

static void derive_disk(const struct findings *found, struct figures *figures) {
    bool root_is_unfit = !found->root.valid || found->root.is_in_memory;
    const struct disk *disk =
        root_is_unfit && found->workspace.valid ? &found->workspace : &found->root;
    if (!disk->valid)
        return;
    figures->disk_total_bytes = disk->size_kib * 1024;
    figures->disk_used_bytes = disk->used_kib * 1024;
    figures->disk_pct = percent(disk->used_kib, disk->used_kib + disk->available_kib);
}

bool sample_parse(const char *output, size_t size, struct cpu_reading *reading,
                  struct figures *figures) {
    struct findings found = {.mem_total_kib = -1, .mem_available_kib = -1};
    *figures = figures_unknown();
    g_autoptr(GString) text = g_string_new_len(output, (gssize)MIN(size, OUTPUT_LIMIT));
    for (char *line = text->str, *end;
         (end = memchr(line, '\n', text->len - (size_t)(line - text->str))); line = end + 1) {
        *end = '\0';
        parse_line(line, &found, figures);
    }

    if (found.cpu_lines < 2 && reading->valid && strcmp(reading->boot_id, found.boot_id) == 0)
        found.earlier = *reading;
    figures->cpu_pct = cpu_percent(&found.earlier, &found.latest);
    *reading = found.latest;
    memcpy(reading->boot_id, found.boot_id, sizeof reading->boot_id);
    derive_memory(&found, figures);
    derive_disk(&found, figures);
    return figures->cpu_pct >= 0 || figures->cpu_count >= 0 || figures->load1 >= 0 ||
           figures->mem_total_bytes >= 0 || figures->disk_total_bytes >= 0;
}
