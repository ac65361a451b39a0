#include "miosafs/core/metrics/prometheus.h"

#include "miosafs/base/text.h"

enum family {
    INFO,
    STATE,
    CPUS,
    MEMORY_SIZE,
    DISK_SIZE,
    TIME_LEFT,
    UNRESPONSIVE,
    SAMPLE_AGE,
    WARNING,
    CPU_RATIO,
    MEMORY_RATIO,
    DISK_RATIO,
    LOAD1,
    MEMORY_USED,
    MEMORY_TOTAL,
    DISK_USED,
    DISK_TOTAL,
    HEALTH,
    COST,
    RATE,
    FAMILY_COUNT,
};

static const struct {
    const char *name, *help;
} families[FAMILY_COUNT] = {
    [INFO] = {"info", "1 for every sandbox, with its size as a label."},
    [STATE] = {"state", "1, with the sandbox's present state as a label."},
    [CPUS] = {"cpus", "Configured number of CPUs."},
    [MEMORY_SIZE] = {"memory_size_bytes", "Configured memory."},
    [DISK_SIZE] = {"disk_size_bytes", "Configured disk space."},
    [TIME_LEFT] = {"time_left_seconds", "Time until the sandbox times out."},
    [UNRESPONSIVE] = {"unresponsive", "1 if the latest probe failed, 0 if it gave a sample."},
    [SAMPLE_AGE] = {"sample_age_seconds", "Age of the last sample taken in the guest."},
    [WARNING] = {"warning", "1 if the last sample's health was warning, else 0."},
    [CPU_RATIO] = {"cpu_ratio", "Share of CPU time that was busy, in the last sample."},
    [MEMORY_RATIO] = {"memory_ratio", "Share of memory not available, in the last sample."},
    [DISK_RATIO] = {"disk_ratio", "Share of usable disk space in use, in the last sample."},
    [LOAD1] = {"load1", "One-minute load average, in the last sample."},
    [MEMORY_USED] = {"memory_used_bytes", "Memory not available, in the last sample."},
    [MEMORY_TOTAL] = {"memory_total_bytes", "Memory that the guest sees, in the last sample."},
    [DISK_USED] = {"disk_used_bytes", "Disk space in use, in the last sample."},
    [DISK_TOTAL] = {"disk_total_bytes", "Size of the guest's filesystem, in the last sample."},
    [HEALTH] = {"health", "1, with the sandbox's present health as a label."},
    [COST] = {"cost_cents", "What the sandbox has cost, as the service estimates it."},
    [RATE] = {"rate_cents_per_hour", "What the sandbox costs in its present state."},
};

/* A negative value is unknown, as is NAN. */
struct series {
    char *labels;
    double values[FAMILY_COUNT];
};

static void append_label(GString *out, const char *name, const char *value) {
    if (!value)
        return;
    g_autoptr(GString) plain = g_string_new("");
    text_append_plain(plain, value);
    g_string_append_printf(out, "%s%s=\"", out->str[out->len - 1] == '{' ? "" : ",", name);
    for (const char *at = plain->str; *at; at++) {
        if (*at == '\\' || *at == '"')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
    g_string_append_c(out, '"');
}

static struct series series_of(const struct prometheus_row *row) {
    GString *labels = g_string_new("{");
    append_label(labels, "sandbox", row->name);
    append_label(labels, "id", row->id);
    const struct report *sample = row->sample;
    struct figures figures = sample ? sample->figures : figures_unknown();
    enum health health = row->latest ? row->latest->health : HEALTH_UNKNOWN;
    bool was_probed =
        health == HEALTH_OK || health == HEALTH_WARNING || health == HEALTH_UNRESPONSIVE;
    return (struct series){
        .labels = g_string_free(labels, false),
        .values =
            {
                [INFO] = 1,
                [STATE] = row->state ? 1 : -1,
                [CPUS] = (double)row->cpu_count,
                [MEMORY_SIZE] = (double)row->memory_bytes,
                [DISK_SIZE] = (double)row->disk_bytes,
                [TIME_LEFT] = (double)row->time_left_ms / 1000,
                [UNRESPONSIVE] = was_probed ? health == HEALTH_UNRESPONSIVE : -1,
                [SAMPLE_AGE] = sample ? (double)row->sample_age_ms / 1000 : -1,
                [WARNING] = sample ? sample->health == HEALTH_WARNING : -1,
                [CPU_RATIO] = figures.cpu_pct / 100,
                [MEMORY_RATIO] = figures.mem_pct / 100,
                [DISK_RATIO] = figures.disk_pct / 100,
                [LOAD1] = figures.load1,
                [MEMORY_USED] = (double)figures.mem_used_bytes,
                [MEMORY_TOTAL] = (double)figures.mem_total_bytes,
                [DISK_USED] = (double)figures.disk_used_bytes,
                [DISK_TOTAL] = (double)figures.disk_total_bytes,
                [HEALTH] = row->health ? 1 : -1,
                [COST] = row->usage ? row->usage->cost_cents : -1,
                [RATE] = row->usage ? row->usage->rate_cents_per_hour : -1,
            },
    };
}

static void append_heading(GString *out, const char *name, const char *help) {
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void append_family(GString *out, enum family family, const struct prometheus_row *rows,
                          const struct series *series, size_t count) {
    g_autofree char *name = g_strconcat("miosa_sandbox_", families[family].name, NULL);
    size_t start = out->len;
    for (size_t i = 0; i < count; i++) {
        if (!(series[i].values[family] >= 0))
            continue;
        if (out->len == start)
            append_heading(out, name, families[family].help);
        g_string_append(out, name);
        g_string_append(out, series[i].labels);
        append_label(out, "size", family == INFO ? rows[i].size : NULL);
        append_label(out, "state", family == STATE ? rows[i].state : NULL);
        append_label(out, "health", family == HEALTH ? rows[i].health : NULL);
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(
            out, "} %s\n",
            g_ascii_formatd(digits, sizeof digits, "%.15g", series[i].values[family]));
    }
}

static void append_figure(GString *out, const char *name, const char *help, double figure) {
    if (isnan(figure))
        return;
    append_heading(out, name, help);
    g_string_append_printf(out, "%s %s\n", name, text_of_figure(figure, ANY_DECIMALS).text);
}

GBytes *prometheus_text(const struct prometheus_row *rows, size_t count, bool service_up,
                        const struct api_usage *usage) {
    GString *out = g_string_new("");
    append_heading(out, "miosa_service_up",
                   "1 if the service answers; 0 if the rest is the last known.");
    g_string_append_printf(out, "miosa_service_up %d\n", service_up);
    if (usage) {
        append_figure(out, "miosa_rate_cents_per_hour", "What the running sandboxes cost together.",
                      usage->rate_cents_per_hour);
        append_figure(out, "miosa_cost_cents", "What the account has spent this month.",
                      usage->cost_cents);
        append_figure(out, "miosa_credit_cents", "The account's balance.", usage->credit_cents);
    }

    g_autofree struct series *series = g_new(struct series, count);
    for (size_t i = 0; i < count; i++)
        series[i] = series_of(&rows[i]);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        append_family(out, family, rows, series, count);
    for (size_t i = 0; i < count; i++)
        g_free(series[i].labels);
    return g_string_free_to_bytes(out);
}
