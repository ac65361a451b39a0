#include "run_case.h"

#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/internal/ordered-set.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const int status_skipped = 77;

/* Static, as Criterion leaves a test that fails or skips without unwinding it. */
static char report[64 * 1024];

static int run_isolated(const char *suite, const char *name) {
    const char *argv[] = {ISOLATE, BUILD_DIR, suite, name, NULL};
    g_autofree char *output = NULL;
    g_autoptr(GError) error = NULL;
    int status = -1;

    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status,
                 &error);
    g_strlcpy(report, error ? error->message : g_strchomp(output), sizeof report);
    return status;
}

/* Root can run every case, so there a skip means that the machine is not fit for the tests. */
static bool may_skip(void) {
    return geteuid() != 0 || g_strcmp0(g_getenv("CI"), "true") != 0;
}

void run_case(const char *suite, const char *name) {
    int status = run_isolated(suite, name);
    if (WIFEXITED(status) && WEXITSTATUS(status) == status_skipped) {
        cr_assert(may_skip(), "%s/%s: root may skip nothing under CI=true: %s", suite, name,
                  report);
        cr_skip_test("%s", report);
    }
    cr_assert_eq(status, 0, "%s/%s\n%s", suite, name, report);
}

static void choose_cases(struct criterion_suite_set *suite, bool is_quick) {
    FOREACH_SET(struct criterion_test * test, suite->tests) {
        if (is_quick && g_strcmp0(test->data->description, FULL_ONLY) == 0)
            test->data->disabled = true;
        test->data->description = NULL; /* or --verbose prints it */
    }
}

ReportHook(PRE_ALL)(struct criterion_test_set *tests) {
    FOREACH_SET(struct criterion_suite_set * suite, tests->suites) {
        choose_cases(suite, g_strcmp0(g_getenv("QUICK"), "1") == 0);
    }
}

/* Criterion would count that as a success. */
ReportHook(POST_ALL)(struct criterion_global_stats *stats) {
    if (stats->tests_passed + stats->tests_failed == 0) {
        fputs("FAILED: no mount case ran\n", stderr);
        _exit(EXIT_FAILURE);
    }
}
