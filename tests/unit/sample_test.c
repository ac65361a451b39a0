#include "miosafs/core/guest/guest.h"
#include "miosafs/core/metrics/sample.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>
#include <sys/sysinfo.h>

static struct figures parse_after(struct cpu_reading *reading, const char *output) {
    struct figures figures;
    sample_parse(output, strlen(output), reading, &figures);
    return figures;
}

static struct figures parse(const char *output) {
    return parse_after(&(struct cpu_reading){0}, output);
}

Test(probe, cpu_is_the_change_between_two_readings) {
    static const struct {
        const char *second;
        double pct;
    } cases[] = {
        {"150 100 100 150 100 0 0 0 50 0", 50}, /* guest time is already in user */
        {"100 100 100 130 140 5 5 20 0 0", 30},
        {"150 100 100 160 90 0 0 0 0 0", 50}, /* iowait ran backwards */
        {"150 100 100 100 90 0 0 0 0 0", -1},
        {"100 100 100 100 100 0 0 0 0 0", -1},
        {"1 1 1 900 1 0 0 0 0 0", -1},
        {"150 100 100 x", -1},
        {"150 100 100", -1},
        {"9223372036854775807 9223372036854775807 100 900", -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *output =
            g_strdup_printf("cpu 100 100 100 100 100 0 0 0 0 0\ncpu  %s\n", cases[i].second);
        cr_assert_eq(parse(output).cpu_pct, cases[i].pct, "%s", cases[i].second);
    }
}

Test(probe, one_reading_counts_against_the_last_of_the_same_boot) {
    struct cpu_reading reading = {0};
    cr_assert_lt(parse_after(&reading, "cpu 10 0 0 10\nboot a\n").cpu_pct, 0);
    cr_assert_eq(parse_after(&reading, "cpu 11 0 0 17\nboot a\n").cpu_pct, 12.5);
    cr_assert_lt(parse_after(&reading, "cpu 50 0 0 50\nboot b\n").cpu_pct, 0);
    cr_assert_eq(parse_after(&reading, "cpu 60 0 0 50\ncpu 60 0 0 70\nboot b\n").cpu_pct, 0);
    parse_after(&reading, "end\n");
    cr_assert_not(reading.valid);
}

Test(probe, memory_needs_mem_available) {
    struct figures figures = parse("MemTotal: 1000 kB\r\nMemFree: 1 kB\r\nMemAvailable: 70 kB\r\n");
    cr_assert(figures.mem_pct == 93 && figures.mem_used_bytes == 930 * 1024);
    figures = parse("MemTotal: 1000 kB\nMemFree: 0 kB\n");
    cr_assert(figures.mem_pct < 0 && figures.mem_used_bytes < 0);
    cr_assert_eq(figures.mem_total_bytes, 1000 * 1024);
    cr_assert_eq(parse("MemTotal: 1000 kB\nMemAvailable: 0 kB\n").mem_pct, 100);
    cr_assert_lt(parse("MemTotal: 1000 kB\nMemAvailable: 1001 kB\n").mem_pct, 0);
    cr_assert_lt(parse("MemTotal: 0 kB\nMemAvailable: 0 kB\n").mem_pct, 0);
    cr_assert_lt(parse("MemTotal: 1000 kB\nMemAvailable: 9").mem_pct, 0, "cut short");
}

Test(probe, disk_is_the_root_unless_that_is_unfit) {
#define WORKSPACE "/dev/vdb 100 10 90 10% /workspace\n"
    static const struct {
        const char *rows;
        double pct;
    } cases[] = {
        {"/dev/vda 1000 380 570 40% /\n" WORKSPACE, 40},
        {"//nas/share 1 2 3 1000 400 600 40% /\n", 40},
        {"/dev/mapper/a-very-long-name\n      1000 400 600 40% /\n", 40},
        {"/dev/vda 1000 990 -40 105% /\n", 100},
        {"tmpfs 1000 400 600 40% /\n" WORKSPACE, 10},
        {"tmpfs 1000 400 600 40% /\n", 40},
        {"rootfs 0 0 0 - /\n" WORKSPACE, 10},
        {"none 9007199254740988 0 9007199254740988 0% /\n" WORKSPACE, 10},
        {"/dev/vda 1000 2000 0 100% /\n", -1},
        {"/dev/vda 1000 0 0 0% /\n", -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_assert_eq(parse(cases[i].rows).disk_pct, cases[i].pct, "%s", cases[i].rows);
    struct figures figures = parse(cases[0].rows);
    cr_assert(figures.disk_used_bytes == 380 * 1024 && figures.disk_total_bytes == 1000 * 1024);
}

Test(probe, nonsense_holds_no_figure) {
    static const char *const outputs[] = {"",           "cpus 0\nend\n", "<html>\n\xff\n",
                                          "load nan\n", "load 1e999\n",  "load -1\n",
                                          "load 0,42\n"};
    struct figures figures;
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        cr_assert_not(
            sample_parse(outputs[i], strlen(outputs[i]), &(struct cpu_reading){0}, &figures));
    cr_assert(sample_parse("\0\nload 0.42 1 1\n", 16, &(struct cpu_reading){0}, &figures));
    cr_assert_eq(figures.load1, 0.42);
}

static struct figures run_probe(const char *shell, const char *script) {
    g_autofree char *quoted = g_shell_quote(script);
    g_autofree char *command = g_strconcat(shell, " -c ", quoted, NULL);
    g_autofree char *output = NULL, *errors = NULL;
    int status;
    cr_assert(g_spawn_command_line_sync(command, &output, &errors, &status, NULL), "%s", shell);
    cr_assert_eq(status, 0, "%s", shell);
    cr_assert_str_eq(errors, "");
    return parse(output);
}

Test(probe, the_script_works_in_each_shell_whatever_is_missing) {
    struct sysinfo system;
    sysinfo(&system);
    cr_assert_lt(strlen(probe_script(true)), 1024);
    for (const char *const *shell =
             (const char *[]){"dash", "bash", "bash --posix", "busybox sh", NULL};
         *shell; shell++) {
        struct figures figures = run_probe(*shell, probe_script(true));
        cr_assert(figures.cpu_pct >= 0 && figures.cpu_pct <= 100, "%s", *shell);
        cr_assert(figures.cpu_count >= 1 && figures.load1 >= 0 && figures.mem_pct > 0);
        cr_assert_eq(figures.mem_total_bytes, (int64_t)system.totalram * system.mem_unit);
        cr_assert_gt(figures.disk_total_bytes, 0);
        cr_assert_lt(run_probe(*shell, probe_script(false)).cpu_pct, 0);

        g_autoptr(GString) script = g_string_new(probe_script(true));
        g_string_replace(script, "sleep ", "no-such-tool ", 0);
        g_string_replace(script, "df ", "no-such-tool ", 0);
        figures = run_probe(*shell, script->str);
        cr_assert(figures.cpu_pct < 0 && figures.disk_pct < 0 && figures.mem_pct > 0);

        g_string_assign(script, probe_script(true));
        g_string_replace(script, "/proc/", "/no-such-directory/", 0);
        figures = run_probe(*shell, script->str);
        cr_assert(figures.cpu_count < 0 && figures.mem_pct < 0 && figures.disk_pct >= 0);
    }
}
