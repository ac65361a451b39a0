#include "miosafs/core/metrics/prometheus.h"

#include <criterion/criterion.h>
#include <string.h>

static const struct report strained = {
    .state = "running",
    .figures = {12.500000001, 93, 41.2, 0.42, 2, 3995074560, 4294967296, 4423680000, 10737418240},
    .sampled_at = 1798192800,
};

/* Takes `bytes`; the result is valid until the next call. */
static const char *text_of(GBytes *bytes) {
    static char *text;
    g_free(text);
    text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_bytes_unref(bytes);
    return text;
}

Test(report, text_and_json_have_the_same_keys_and_numbers) {
    struct report report = strained;
    report_judge(&report);
    cr_assert_str_eq(text_of(report_text(&report)),
                     "state running\nhealth warning\nreason memory at 93% (3810/4096 MiB)\n"
                     "cpu_pct 12.5\nmem_pct 93.0\ndisk_pct 41.2\ncpu_count 2\nload1 0.42\n"
                     "mem_used_bytes 3995074560\nmem_total_bytes 4294967296\n"
                     "disk_used_bytes 4423680000\ndisk_total_bytes 10737418240\n"
                     "sampled_at 2026-12-25T10:00:00Z\n");
    cr_assert_str_eq(text_of(report_json(&report)),
                     "{\"state\":\"running\",\"health\":\"warning\","
                     "\"reason\":\"memory at 93% (3810/4096 MiB)\",\"cpu_pct\":12.5,"
                     "\"mem_pct\":93.0,\"disk_pct\":41.2,\"cpu_count\":2,\"load1\":0.42,"
                     "\"mem_used_bytes\":3995074560,\"mem_total_bytes\":4294967296,"
                     "\"disk_used_bytes\":4423680000,\"disk_total_bytes\":10737418240,"
                     "\"sampled_at\":\"2026-12-25T10:00:00Z\"}\n");
}

Test(report, the_unknown_is_left_out_and_foreign_text_adds_no_line) {
    struct report report = {
        .health = HEALTH_UNKNOWN, .reason = "a\n\"b\"\xff", .figures = figures_unknown()};
    cr_assert_str_eq(text_of(report_text(&report)), "health unknown\nreason a \"b\"\uFFFD\n");
    cr_assert_str_eq(text_of(report_json(&report)),
                     "{\"state\":null,\"health\":\"unknown\",\"reason\":\"a \\\"b\\\"\uFFFD\","
                     "\"cpu_pct\":null,\"mem_pct\":null,\"disk_pct\":null,\"cpu_count\":null,"
                     "\"load1\":null,\"mem_used_bytes\":null,\"mem_total_bytes\":null,"
                     "\"disk_used_bytes\":null,\"disk_total_bytes\":null,\"sampled_at\":null}\n");
}

Test(report, a_warning_starts_above_each_threshold) {
    static const struct {
        double cpu, memory, disk;
        const char *reason;
    } cases[] = {
        {95, 90, 95, ""},
        {-1, -1, -1, ""},
        {95.1, 0, 0, "CPU at 95%"},
        {0, 90.1, 95.1, "memory at 90%, disk at 95%"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct report report = {
            .health = HEALTH_FAILED, .reason = "old", .figures = figures_unknown()};
        report.figures.cpu_pct = cases[i].cpu;
        report.figures.mem_pct = cases[i].memory;
        report.figures.disk_pct = cases[i].disk;
        report_judge(&report);
        cr_assert_str_eq(report.reason, cases[i].reason);
        cr_assert_eq(report.health, *cases[i].reason ? HEALTH_WARNING : HEALTH_OK);
    }
}

static const struct prometheus_row rows[] = {
    {"web", "1", "running", "small", 2, 4294967296, 10737418240, 1500, &strained, &strained, 250,
     NULL, NULL},
    {"a\"b\\c\nd\xff", "2", NULL, NULL, -1, -1, -1, -1, NULL, NULL, 0, NULL, NULL},
    {NULL, "3", "paused", NULL, 1, -1, -1, -1, NULL, NULL, 0, NULL, NULL},
};

Test(prometheus, has_base_units_escaped_labels_and_no_unknown_series) {
    g_auto(GStrv) lines =
        g_strsplit(text_of(prometheus_text(rows, G_N_ELEMENTS(rows), true, NULL)), "\n", -1);
    g_autoptr(GString) series = g_string_new("");
    for (char **line = lines; *line; line++) {
        if (**line && **line != '#')
            g_string_append_printf(series, "%s\n", *line);
    }
    g_string_replace(series, "miosa_sandbox_", "", 0);
    g_string_replace(series, "sandbox=\"web\",id=\"1\"", "WEB", 0);
    cr_assert_str_eq(series->str,
                     "miosa_service_up 1\ninfo{WEB,size=\"small\"} 1\n"
                     "info{sandbox=\"a\\\"b\\\\c d\uFFFD\",id=\"2\"} 1\ninfo{id=\"3\"} 1\n"
                     "state{WEB,state=\"running\"} 1\nstate{id=\"3\",state=\"paused\"} 1\n"
                     "cpus{WEB} 2\ncpus{id=\"3\"} 1\nmemory_size_bytes{WEB} 4294967296\n"
                     "disk_size_bytes{WEB} 10737418240\ntime_left_seconds{WEB} 1.5\n"
                     "unresponsive{WEB} 0\n"
                     "sample_age_seconds{WEB} 0.25\nwarning{WEB} 0\ncpu_ratio{WEB} 0.12500000001\n"
                     "memory_ratio{WEB} 0.93\ndisk_ratio{WEB} 0.412\nload1{WEB} 0.42\n"
                     "memory_used_bytes{WEB} 3995074560\nmemory_total_bytes{WEB} 4294967296\n"
                     "disk_used_bytes{WEB} 4423680000\ndisk_total_bytes{WEB} 10737418240\n");
    cr_assert(
        g_str_has_suffix(text_of(prometheus_text(NULL, 0, false, NULL)), "\nmiosa_service_up 0\n"));
}
