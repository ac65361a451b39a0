#include "miosafs/core/metrics/report.h"

#include "miosafs/base/text.h"

#include <inttypes.h>
#include <jansson.h>

#define CPU_WARNING_PCT 95
#define MEMORY_WARNING_PCT 90
#define DISK_WARNING_PCT 95
#define MIB (1024 * 1024)

/* Both files come from one walk over the report, so their keys and numbers cannot differ. */
struct writer {
    GString *out;
    bool is_json;
};

const char *health_name(enum health health) {
    static const char *const names[] = {
        [HEALTH_OK] = "ok",
        [HEALTH_WARNING] = "warning",
        [HEALTH_UNRESPONSIVE] = "unresponsive",
        [HEALTH_ASLEEP] = "asleep",
        [HEALTH_FAILED] = "failed",
        [HEALTH_UNKNOWN] = "unknown",
    };
    return names[health];
}

static void add_reason(GString *reason, const char *resource, double pct, int64_t used_bytes,
                       int64_t total_bytes) {
    g_string_append_printf(reason, "%s%s at %.0f%%", reason->len ? ", " : "", resource, pct);
    if (used_bytes >= 0 && total_bytes >= 0)
        g_string_append_printf(reason, " (%" PRId64 "/%" PRId64 " MiB)", used_bytes / MIB,
                               total_bytes / MIB);
}

void report_judge(struct report *report) {
    const struct figures *figures = &report->figures;
    g_autoptr(GString) reason = g_string_new("");
    if (figures->cpu_pct > CPU_WARNING_PCT)
        add_reason(reason, "CPU", figures->cpu_pct, -1, -1);
    if (figures->mem_pct > MEMORY_WARNING_PCT)
        add_reason(reason, "memory", figures->mem_pct, figures->mem_used_bytes,
                   figures->mem_total_bytes);
    if (figures->disk_pct > DISK_WARNING_PCT)
        add_reason(reason, "disk", figures->disk_pct, figures->disk_used_bytes,
                   figures->disk_total_bytes);
    report->health = reason->len ? HEALTH_WARNING : HEALTH_OK;
    g_strlcpy(report->reason, reason->str, sizeof report->reason);
}

bool report_has_same_health(const struct report *left, const struct report *right) {
    return left->health == right->health && g_str_equal(left->state, right->state) &&
           g_str_equal(left->reason, right->reason);
}

/* `value` is ready for the file, or NULL if unknown. */
static void put(struct writer *writer, const char *key, const char *value) {
    if (writer->is_json)
        g_string_append_printf(writer->out, "%c\"%s\":%s", writer->out->len ? ',' : '{', key,
                               value ? value : "null");
    else if (value)
        text_append_field(writer->out, key, "%s", value);
}

static void put_text(struct writer *writer, const char *key, const char *text) {
    if (!*text || !writer->is_json) {
        put(writer, key, *text ? text : NULL);
        return;
    }
    g_autoptr(GString) plain = g_string_new("");
    text_append_plain(plain, text);
    json_auto_t *string = json_string(plain->str);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    put(writer, key, quoted);
}

static void put_decimal(struct writer *writer, const char *key, int decimals, double value) {
    put(writer, key, value >= 0 ? text_of_figure(value, decimals).text : NULL);
}

static void put_count(struct writer *writer, const char *key, int64_t value) {
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRId64, value);
    put(writer, key, value >= 0 ? digits : NULL);
}

static GBytes *render(const struct report *report, bool is_json) {
    const struct figures *figures = &report->figures;
    struct writer writer = {g_string_sized_new(512), is_json};
    put_text(&writer, "state", report->state);
    put_text(&writer, "health", health_name(report->health));
    put_text(&writer, "reason", report->reason);
    put_decimal(&writer, "cpu_pct", 1, figures->cpu_pct);
    put_decimal(&writer, "mem_pct", 1, figures->mem_pct);
    put_decimal(&writer, "disk_pct", 1, figures->disk_pct);
    put_count(&writer, "cpu_count", figures->cpu_count);
    put_decimal(&writer, "load1", 2, figures->load1);
    put_count(&writer, "mem_used_bytes", figures->mem_used_bytes);
    put_count(&writer, "mem_total_bytes", figures->mem_total_bytes);
    put_count(&writer, "disk_used_bytes", figures->disk_used_bytes);
    put_count(&writer, "disk_total_bytes", figures->disk_total_bytes);
    put_text(&writer, "sampled_at",
             report->sampled_at ? text_of_time(report->sampled_at).text : "");
    if (is_json)
        g_string_append(writer.out, "}\n");
    return g_string_free_to_bytes(writer.out);
}

GBytes *report_text(const struct report *report) {
    return render(report, false);
}

GBytes *report_json(const struct report *report) {
    return render(report, true);
}
