/*
 * Another mount, for the tests: `env_writer STATE_DIR TEXT…` appends each TEXT to sandbox "box" in
 * an open of its own, prints each call that fails, and then prints env.
 */
#include "miosafs/core/env/env.h"

#include <stdio.h>
#include <string.h>
#include <uv.h>

struct call {
    struct waiter waiter;
    const char *name;
};

static void print_failure(struct waiter *waiter, const struct fault *fault) {
    if (fault)
        printf("%s: %s\n", CONTAINER_OF(waiter, struct call, waiter)->name,
               g_strerror(fault->code));
}

int main(int count, char **arguments) {
    if (count < 2)
        return 2;
    struct env *env = env_create(arguments[1], "box", NULL, NULL);
    struct call write = {{.wake = print_failure}, "write"},
                flush = {{.wake = print_failure}, "flush"};
    for (int i = 2; i < count; i++) {
        struct env_edit *edit = env_edit_begin(env, false);
        env_edit_write(edit, arguments[i], strlen(arguments[i]), &write.waiter);
        env_edit_flush(edit, &flush.waiter);
        env_edit_end(edit);
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    }
    env_load(env, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_auto(GStrv) assignments = env_assignments(env);
    for (char **assignment = assignments; *assignment; assignment++)
        puts(*assignment);
    env_destroy(env);
    return 0;
}
