#include "miosafs/core/metrics/prometheus.h"

#include "miosafs/base/text.h"

#define FAMILY_COUNT 20

struct gauge {
    const char *name, *help;
    double value;                    /* a negative one is unknown, as is NAN */
    const char *label, *label_value; /* optional */
};

/* One sandbox's. */
struct series {
    char *labels;
    struct gauge gauges[FAMILY_COUNT];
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
    const struct gauge gauges[] = {
        {"info", "1 for every sandbox, with its size as a label.", .value = 1, .label = "size",
         row->size},
        {"state", "1, with the sandbox's present state as a label.", .value = row->state ? 1 : -1,
         .label = "state", row->state},
        {"cpus", "Configured number of CPUs.", .value = (double)row->cpu_count},
        {"memory_size_bytes", "Configured memory.", .value = (double)row->memory_bytes},
        {"disk_size_bytes", "Configured disk space.", .value = (double)row->disk_bytes},
        {"time_left_seconds", "Time until the sandbox times out.",
         .value = (double)row->time_left_ms / 1000},
        {"unresponsive", "1 if the latest probe failed, 0 if it gave a sample.",
         .value = was_probed ? health == HEALTH_UNRESPONSIVE : -1},
        {"sample_age_seconds", "Age of the last sample taken in the guest.",
         .value = sample ? (double)row->sample_age_ms / 1000 : -1},
        {"warning", "1 if the last sample's health was warning, else 0.",
         .value = sample ? sample->health == HEALTH_WARNING : -1},
        {"cpu_ratio", "Share of CPU time that was busy, in the last sample.",
         .value = figures.cpu_pct / 100},
        {"memory_ratio", "Share of memory not available, in the last sample.",
         .value = figures.mem_pct / 100},
        {"disk_ratio", "Share of usable disk space in use, in the last sample.",
         .value = figures.disk_pct / 100},
        {"load1", "One-minute load average, in the last sample.", .value = figures.load1},
        {"memory_used_bytes", "Memory not available, in the last sample.",
         .value = (double)figures.mem_used_bytes},
        {"memory_total_bytes", "Memory that the guest sees, in the last sample.",
         .value = (double)figures.mem_total_bytes},
        {"disk_used_bytes", "Disk space in use, in the last sample.",
         .value = (double)figures.disk_used_bytes},
        {"disk_total_bytes", "Size of the guest's filesystem, in the last sample.",
         .value = (double)figures.disk_total_bytes},
        {"health", "1, with the sandbox's present health as a label.",
         .value = row->health ? 1 : -1, .label = "health", row->health},
        {"cost_cents", "What the sandbox has cost, as the service estimates it.",
         .value = row->usage ? row->usage->cost_cents : -1},
        {"rate_cents_per_hour", "What the sandbox costs in its present state.",
         .value = row->usage ? row->usage->rate_cents_per_hour : -1},
    };
    struct series series = {.labels = g_string_free(labels, false)};
    G_STATIC_ASSERT(sizeof gauges == sizeof series.gauges);
    memcpy(series.gauges, gauges, sizeof gauges);
    return series;
}

static void append_heading(GString *out, const char *name, const char *help) {
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void append_family(GString *out, size_t family, const struct series *series, size_t count) {
    g_autofree char *name = g_strconcat("miosa_sandbox_", series->gauges[family].name, NULL);
    size_t start = out->len;
    for (size_t i = 0; i < count; i++) {
        const struct gauge *gauge = &series[i].gauges[family];
        if (!(gauge->value >= 0))
            continue;
        if (out->len == start)
            append_heading(out, name, gauge->help);
        g_string_append(out, name);
        g_string_append(out, series[i].labels);
        append_label(out, gauge->label, gauge->label_value);
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(out, "} %s\n",
                               g_ascii_formatd(digits, sizeof digits, "%.15g", gauge->value));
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
    for (size_t family = 0; count > 0 && family < FAMILY_COUNT; family++)
        append_family(out, family, series, count);
    for (size_t i = 0; i < count; i++)
        g_free(series[i].labels);
    return g_string_free_to_bytes(out);
}
