#include "env_rig.h"

#include <string.h>
#include <uv.h>

struct env_rig rig;

static void record_note(void *context, const struct fault *note) {
    g_string_append_printf(context, "%s; %s\n", note->cause, note->cure);
}

static void record_wake(struct waiter *waiter, const struct fault *fault) {
    (void)waiter;
    rig.wakes++;
    rig.fault = fault ? *fault : (struct fault){0};
}

void rig_start(void) {
    rig.directory = g_dir_make_tmp("miosafs-env-XXXXXX", NULL);
    rig.store_path = g_build_filename(rig.directory, "env", "box.json", NULL);
    rig.notes = g_string_new("");
    rig.waiter.wake = record_wake;
    rig.env = env_create(rig.directory, "box", record_note, rig.notes);
}

void rig_stop(void) {
    env_destroy(g_steal_pointer(&rig.env));
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_free(rig_run((const char *[]){"rm", "-r", rig.directory, NULL}));
}

int rig_wait(void) {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert_eq(rig.wakes, 1);
    rig.wakes = 0;
    return rig.fault.code;
}

int rig_write(struct env_edit *edit, const char *text) {
    env_edit_write(edit, text, strlen(text), &rig.waiter);
    return rig_wait();
}

int rig_flush(struct env_edit *edit) {
    env_edit_flush(edit, &rig.waiter);
    return rig_wait();
}

void rig_end(struct env_edit *edit) {
    env_edit_end(edit);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void rig_commit(struct env_edit *edit, const char *text) {
    cr_assert_eq(rig_write(edit, text), 0, "%s", rig.fault.cause);
    cr_assert_eq(rig_flush(edit), 0, "%s", rig.fault.cause);
}

int rig_append(const char *text) {
    struct env_edit *edit = env_edit_begin(rig.env, false);
    if (rig_write(edit, text) == 0)
        rig_flush(edit);
    rig_end(edit);
    return rig.fault.code;
}

int rig_replace(const char *text) {
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    env_replace(rig.env, bytes, &rig.waiter);
    return rig_wait();
}

const char *rig_read(void) {
    static char *text;
    env_load(rig.env, &rig.waiter);
    cr_assert_eq(rig_wait(), 0, "%s", rig.fault.cause);
    size_t size;
    const char *data = g_bytes_get_data(env_text(rig.env), &size);
    g_free(text);
    return text = g_strndup(size ? data : "", size);
}

char *rig_run(const char *const *arguments) {
    char *output = NULL;
    int status = -1;
    g_spawn_sync(rig.directory, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                 NULL, &status, NULL);
    cr_assert_eq(status, 0, "%s failed: %s", arguments[0], output);
    return output;
}

void assert_contains(const char *text, const char *part) {
    cr_assert_not_null(strstr(text, part), "\"%s\" is not in \"%s\"", part, text);
}
