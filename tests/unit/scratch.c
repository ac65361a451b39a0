#include "scratch.h"

#include <criterion/criterion.h>
#include <glib.h>

char *scratch;

void scratch_start(void) {
    scratch = g_dir_make_tmp("miosafs-unit-XXXXXX", NULL);
    cr_assert_not_null(scratch);
}

void scratch_stop(void) {
    scratch_run("rm -r \"$PWD\"");
    g_free(scratch);
}

void scratch_run(const char *script) {
    char *arguments[] = {"/bin/sh", "-ec", (char *)script, NULL};
    int status = -1;
    g_spawn_sync(scratch, arguments, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
    cr_assert_eq(status, 0, "failed: %s", script);
}
