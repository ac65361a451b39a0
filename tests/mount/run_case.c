#include "run_case.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <sys/wait.h>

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

void run_case(const char *suite, const char *name) {
    int status = run_isolated(suite, name);
    if (WIFEXITED(status) && WEXITSTATUS(status) == status_skipped) {
        cr_log_warn("SKIPPED %s/%s: %s", suite, name, report);
        cr_skip_test("%s", report);
    }
    cr_assert_eq(status, 0, "%s/%s\n%s", suite, name, report);
}
