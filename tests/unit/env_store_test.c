#include "env_rig.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

TestSuite(env_store, .init = rig_start, .fini = rig_stop);

/* Runs `script` with the other mount's program as $0. */
static void assert_script_prints(const char *script, const char *expected) {
    g_autofree char *output = rig_run((const char *[]){"sh", "-ec", script, ENV_WRITER, NULL});
    cr_assert_str_eq(output, expected);
}

static void plant(const char *content) {
    g_autofree char *directory = g_path_get_dirname(rig.store_path);
    g_mkdir_with_parents(directory, 0700);
    cr_assert(g_file_set_contents(rig.store_path, content, -1, NULL));
}

static void assert_unusable(const char *content, const char *cause) {
    plant(content);
    env_load(rig.env, &rig.waiter);
    cr_assert_eq(rig_wait(), EIO, "%s", content);
    assert_contains(rig.fault.cause, rig.store_path);
    assert_contains(rig.fault.cause, cause);
    cr_assert_eq(rig_append("A=1\n"), EIO);
    assert_script_prints("cat env/box.json", content);
}

Test(env_store, reading_creates_nothing_and_writing_is_private) {
    cr_assert_str_eq(rig_read(), AT_START);
    assert_script_prints("ls", "");
    rig_append("A=1\n");
    assert_script_prints("stat -c '%a %n' env env/*",
                         "700 env\n600 env/box.json\n600 env/box.lock\n");
}

Test(env_store, opens_format_1) {
    g_autofree char *content = NULL;
    cr_assert(g_file_get_contents(FIXTURES "/env-format-1.json", &content, NULL, NULL));
    plant(content);
    rig_read();
    g_auto(GStrv) assignments = env_assignments(rig.env);
    const char *expected[] = {IDLE "=900000", "EMPTY=", "ODD=it's 100%\r\ncafé \xff", NULL};
    cr_assert(g_strv_equal((const char *const *)assignments, expected));
}

Test(env_store, only_a_replacement_overwrites_a_damaged_file) {
    static const char *const damaged[] = {
        "",
        "{\"format\":1,\"variables\":{\"A\":[\"1\",",
        "{\"variables\":{}}",
        "{\"format\":1,\"variables\":{\"A\":1}}",
        "{\"format\":1,\"variables\":{\"A\":[\"%00\",0]}}",
        "{\"format\":1,\"variables\":{\"A;B\":[\"1\",0]}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++) {
        assert_unusable(damaged[i], "damaged");
        cr_assert_eq(rig_replace("B=1\n"), 0);
        cr_assert_str_eq(rig_read(), "B=1\n");
    }
}

Test(env_store, nothing_overwrites_a_newer_format) {
    assert_unusable("{\"format\":2}", "newer");
    cr_assert_eq(rig_replace("B=1\n"), EIO);
    cr_assert_eq(rig_replace(""), EIO);
    rig_end(env_edit_begin(rig.env, true));
    assert_contains(rig.notes->str, "newer");
    struct env *other = env_create(rig.directory, "other", NULL, NULL);
    env_copy(other, rig.env, &rig.waiter);
    cr_assert_eq(rig_wait(), EIO);
    env_copy(rig.env, other, &rig.waiter);
    cr_assert_eq(rig_wait(), EIO);
    env_destroy(other);
    assert_script_prints("cat env/*.json", "{\"format\":2}");
}

Test(env_store, two_processes_lose_no_update) {
    assert_script_prints(
        "\"$0\" . $(seq -f A%g=1 100) >a & \"$0\" . $(seq -f B%g=1 100) >b; wait $!\n"
        "\"$0\" . | grep -c '^[AB][0-9]*=1$'",
        "200\n");
    assert_contains(rig_read(), "B100=1\n");
}

Test(env_store, a_lock_held_for_good_fails_writes_but_not_reads) {
    rig_append("A=1\n");
    g_autofree char *path = g_build_filename(rig.directory, "env", "box.lock", NULL);
    int lock = open(path, O_RDWR);
    cr_assert_eq(flock(lock, LOCK_EX), 0);
    cr_assert_eq(rig_append("A=2\n"), EBUSY);
    assert_contains(rig.fault.cause, path);
    cr_assert_str_eq(rig_read(), "A=1\n" AT_START);
    close(lock);
    cr_assert_eq(rig_append("A=3\n"), 0);
}

Test(env_store, a_full_disk_fails_the_write_and_keeps_the_old_value) {
    int status = -1;
    g_spawn_command_line_sync("unshare -rm mount -t tmpfs none /tmp", NULL, NULL, &status, NULL);
    if (status != 0)
        cr_skip_test("no user namespace in which to mount a small disk");
    assert_script_prints("mkdir disk; LC_ALL=C unshare -rm sh -ec '"
                         "mount -t tmpfs -o size=64k none disk; \"$0\" disk A=1 >/dev/null\n"
                         "cat /dev/zero >disk/filler 2>/dev/null || \"$0\" disk A=2' \"$0\"",
                         "write: No space left on device\nflush: No space left on device\n"
                         "A=1\n" AT_START);
}

Test(env_store, a_copy_follows_earlier_commits_and_is_independent) {
    struct env *source = env_create(rig.directory, "../source", NULL, NULL);
    g_autoptr(GBytes) text = g_bytes_new_static("A=1", 3);
    env_replace(source, text, NULL);
    env_copy(source, rig.env, &rig.waiter);
    cr_assert_eq(rig_wait(), 0);
    assert_script_prints("ls", "env\n");
    env_forget(source);
    env_destroy(source);
    cr_assert_str_eq(rig_read(), "A=1\n");
}

Test(env_store, forgetting_leaves_no_file_and_no_edit_brings_one_back) {
    struct env_edit *edit = env_edit_begin(rig.env, false);
    rig_commit(edit, "A=1\n");
    assert_script_prints("touch env/box.json.CRASHD env/box2.json", "");
    env_forget(rig.env);
    cr_assert_eq(rig_write(edit, "B=1\n"), ENOENT);
    rig_end(edit);
    assert_script_prints("ls env", "box2.json\n");
}
