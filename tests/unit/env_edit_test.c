#include "env_rig.h"
#include "miosafs/core/env/syntax.h"

#include <string.h>

TestSuite(env_edit, .init = rig_start, .fini = rig_stop);

Test(env_edit, appends_sort_and_unset) {
    cr_assert_null(env_text(rig.env));
    cr_assert_eq(rig_append("Z=1\nB=a b\nZ=2\n"), 0);
    cr_assert_str_eq(rig_read(), AT_START "B='a b'\nZ=2\n");
    cr_assert_eq(rig_append("unset B NEVER_SET\n"), 0);
    cr_assert_str_eq(rig_read(), AT_START "Z=2\n");
    cr_assert_str_eq(rig.notes->str, "");
}

Test(env_edit, a_redirection_shows_nothing_before_its_flush) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    cr_assert_eq(rig_flush(edit), 0);
    cr_assert_eq(rig_write(edit, "A=1\n"), 0);
    cr_assert_str_eq(rig_read(), AT_START);
    cr_assert_eq(rig_flush(edit), 0);
    cr_assert_str_eq(rig_read(), "A=1\n");
    rig_end(edit);
}

Test(env_edit, a_bare_truncation_commits_at_the_end_before_the_next_load) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    cr_assert_eq(rig_flush(edit), 0);
    cr_assert_str_eq(rig_read(), AT_START);
    env_edit_end(edit);
    cr_assert_str_eq(rig_read(), "");
}

Test(env_edit, a_rejection_undoes_earlier_flushes_and_poisons_the_open) {
    rig_append("KEEP=1\n");
    struct env_edit *edit = env_edit_begin(rig.env, true);
    rig_commit(edit, "A=1\n");
    rig_commit(edit, "KEEP=2");
    cr_assert_eq(rig_write(edit, "\n" IDLE "=15min\n"), EINVAL);
    assert_contains(rig.fault.cause, "line 3");
    cr_assert_str_eq(rig_read(), AT_START "KEEP=1\n");
    cr_assert_eq(rig_write(edit, "B=1\n"), EINVAL);
    cr_assert_eq(rig_flush(edit), EINVAL);
    env_edit_truncate(edit, 0);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), AT_START "KEEP=1\n");
    cr_assert_str_eq(rig.notes->str, "");
}

Test(env_edit, an_undo_spares_what_others_set_since_even_to_the_same_value) {
    rig_replace("GONE=0\n");
    struct env_edit *edit = env_edit_begin(rig.env, false);
    rig_commit(edit, "MINE=1\nSAME=1\nCHANGED=1\nREMOVED=1\nTWICE=1\nunset GONE\n");
    rig_append("SAME=1\nCHANGED=2\nunset REMOVED\nGONE=2\nTWICE=2\n");
    rig_commit(edit, "TWICE=3\n");
    cr_assert_eq(rig_write(edit, "oops\n"), EINVAL);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), "CHANGED=2\nGONE=2\nSAME=1\nTWICE=2\n");
}

Test(env_edit, a_later_flush_does_not_repeat_an_earlier_one) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    rig_commit(edit, "A=1\n");
    rig_append("A=2\nB=2\n");
    rig_commit(edit, "C=1\n");
    rig_end(edit);
    cr_assert_str_eq(rig_read(), "A=2\nB=2\nC=1\n");
}

Test(env_edit, a_tail_is_tentative) {
    rig_replace("A=1\nAB=2\n");
    struct env_edit *edit = env_edit_begin(rig.env, false);
    rig_commit(edit, "unset A");
    cr_assert_str_eq(rig_read(), "AB=2\n");
    rig_commit(edit, "B\n");
    rig_end(edit);
    cr_assert_str_eq(rig_read(), "A=1\n");
}

Test(env_edit, an_invalid_tail_fails_each_flush_until_it_is_completed) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    rig_commit(edit, "A=1\n");
    cr_assert_eq(rig_write(edit, "B='x\n"), 0);
    cr_assert_eq(rig_flush(edit), EINVAL);
    cr_assert_eq(rig_flush(edit), EINVAL);
    cr_assert_str_eq(rig_read(), AT_START);
    rig_commit(edit, "y'\n");
    rig_end(edit);
    cr_assert_str_eq(rig_read(), "A=1\nB='x\ny'\n");
}

Test(env_edit, an_invalid_tail_does_not_become_a_bare_truncation) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    cr_assert_eq(rig_write(edit, "oops"), 0);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), AT_START);
    assert_contains(rig.notes->str, "line 1");
}

Test(env_edit, truncation_keeps_the_first_bytes_written) {
    struct env_edit *edit = env_edit_begin(rig.env, false);
    rig_commit(edit, "A=1\nB=2\n");
    env_edit_truncate(edit, 4);
    cr_assert_eq(rig_flush(edit), 0);
    cr_assert_str_eq(rig_read(), "A=1\n");
    cr_assert_eq(rig_write(edit, "oops\n"), EINVAL);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), AT_START);
}

Test(env_edit, truncation_to_a_size_never_written_loses_nothing) {
    struct env_edit *edit = env_edit_begin(rig.env, false);
    env_edit_truncate(edit, 10);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), AT_START);
    assert_contains(rig.notes->str, "unchanged");
}

Test(env_edit, replacement_is_all_or_nothing) {
    cr_assert_eq(rig_replace("A=1\noops\n"), EINVAL);
    cr_assert_eq(rig_replace("A=1\noops"), EINVAL);
    cr_assert_str_eq(rig.notes->str, "");
    cr_assert_str_eq(rig_read(), AT_START);
    cr_assert_eq(rig_replace(""), 0);
    cr_assert_str_eq(rig_read(), "");
}

Test(env_edit, the_limit_is_exact_for_input_and_result) {
    g_autofree char *filler = g_strnfill(ENV_SIZE_LIMIT - 3, 'x');
    g_autofree char *full = g_strconcat("A=", filler, "\n", NULL);
    g_autofree char *comment = g_strconcat("#", full, NULL);
    cr_assert_eq(rig_replace(comment), EFBIG);
    cr_assert_eq(rig_replace(full), 0);
    struct env_edit *edit = env_edit_begin(rig.env, false);
    cr_assert_eq(rig_write(edit, "B="), EFBIG);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), full);
}

Test(env_edit, the_write_that_passes_the_limit_is_the_one_that_fails) {
    g_autofree char *quotes = g_strnfill(100, '\'');
    size_t rendered = strlen("V000=''\n") + 4 * strlen(quotes);
    struct env_edit *edit = env_edit_begin(rig.env, true);
    for (size_t lines = 1; lines <= ENV_SIZE_LIMIT / rendered + 1; lines++) {
        g_autofree char *line = g_strdup_printf("V%03zu=\"%s\"\n", lines, quotes);
        cr_assert_eq(rig_write(edit, line), lines * rendered > ENV_SIZE_LIMIT ? EFBIG : 0);
    }
    rig_end(edit);
    cr_assert_str_eq(rig_read(), AT_START);
}

Test(env_edit, each_change_is_noted_once_and_without_its_value) {
    static const char *const cases[][2] = {
        {"AGENT_BROWSER_HEADDED=hunter2\n", "did you mean AGENT_BROWSER_HEADED?"},
        {"agent_browser_headed=hunter2\n", "did you mean AGENT_BROWSER_HEADED?"},
        {"AGENT_BROWSER_IDLE_TIMEOUT=hunter2\n", "did you mean " IDLE "?"},
        {"AGENT_BROWSER_SOMETHING_NEW=hunter2\n", "a newer release"},
        {"AGENT_BROWSER_PROXY_PASSWORD=hunter2\n", "agent-browser close"},
        {"KERNEL_API_KEY=hunter2\n", "agent-browser close"},
        {"unset AGENT_BROWSER_HEADED\n", "may not notice"},
        {"AGENT_BROWSER_CONFIG=~/hunter2\n", "not expanded"},
        {IDLE "=60000\n", "ignores the change to " IDLE},
        {"AGENT_BROWSER_DEFAULT_TIMEOUT=1\n", "agent-browser close"},
        {"AGENT_BROWSER_SESSION=hunter2\n", "another browser"},
        {"AGENT_BROWSER_CA_CERT=hunter2\n", "blank its page"},
        {"AGENT_BROWSER_USER_AGENT=hunter2\nAGENT_BROWSER_ARGS=x\n",
         "AGENT_BROWSER_ARGS, AGENT_BROWSER_USER_AGENT"},
        {"A=1#hunter2\n", "A keeps its #"},
        {"A=#hunter2", "A keeps its #"},
        {"A=\"C:\\temp\\hunter2\"\n", "read as an escape"},
        {"A=\"hunter2\\\n\"\n", "read as an escape"},
        {"A='hunter2''s'\n", "joined"},
        {"A=\"${hunter2}\"\n", "not expanded"},
        {"A=\"1\rhunter2\"\r", "carriage return"},
        {"A=hunter2\351\n", "not UTF-8"},
        {"UID=hunter2\n", "bash keeps"},
        {"unset " IDLE "\n", "idle browser"},
    };
    rig_append("AGENT_BROWSER_HEADED=1\n");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_string_truncate(rig.notes, 0);
        cr_assert_eq(rig_append(cases[i][0]), 0);
        cr_assert_eq(rig_append(cases[i][0]), 0);
        assert_contains(rig.notes->str, cases[i][1]);
        cr_assert_str_eq(strchr(rig.notes->str, '\n'), "\n");
        cr_assert_null(strstr(rig.notes->str, "hunter2"));
    }
}

Test(env_edit, what_is_plain_gets_no_note) {
    cr_assert_eq(rig_append("AGENT_NAME_OF_MINE=1\nAGENT_BROWSER_PIN_TAB=1\nA='1#${b}\\t'\n"
                            "B='it'\\''s'\nC=\"1\\n#\\d\" # c\nD=1#2\nD=3\n" AT_START),
                 0);
    cr_assert_str_eq(rig.notes->str, "");
}

Test(env_edit, settings_that_exclude_each_other_are_noted_when_they_meet) {
    rig_append("AGENT_BROWSER_CDP=9222\nAGENT_BROWSER_WEBGPU=0\n");
    cr_assert_null(strstr(rig.notes->str, "refuses"));
    rig_append("AGENT_BROWSER_WEBGPU=1\n");
    assert_contains(rig.notes->str, "refuses AGENT_BROWSER_CDP together with AGENT_BROWSER_WEBGPU");
    g_string_truncate(rig.notes, 0);
    rig_append("A=1\n");
    cr_assert_str_eq(rig.notes->str, "");
}

Test(env_edit, half_a_file_gives_no_note) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    rig_commit(edit, "A=1\n");
    rig_commit(edit, AT_START);
    rig_end(edit);
    cr_assert_str_eq(rig.notes->str, "");
}

Test(env_edit, notes_are_bounded) {
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < 100; i++)
        g_string_append_printf(text, "AGENT_BROWSER_NUMBER_%d=1\n", i);
    rig_append(text->str);
    g_auto(GStrv) lines = g_strsplit(rig.notes->str, "\n", -1);
    cr_assert_eq(g_strv_length(lines), 10);
    assert_contains(lines[8], "left out");
}

Test(env_edit, an_edit_outlives_its_env_and_its_waiter) {
    struct env_edit *edit = env_edit_begin(rig.env, true);
    env_edit_write(edit, "A=1\n", 4, &rig.waiter);
    waiter_leave(&rig.waiter);
    env_destroy(rig.env);
    rig.env = env_create(rig.directory, "box", NULL, NULL);
    rig_end(edit);
    cr_assert_str_eq(rig_read(), "A=1\n");
    cr_assert_str_eq(rig.notes->str, "");
}
