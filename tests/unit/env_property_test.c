#include "env_rig.h"

#include <string.h>

TestSuite(env_property, .init = rig_start, .fini = rig_stop);

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

static char *random_value(GRand *random) {
    static const char *const pieces[] = {
        "'",        "\"",           "\\",          "\n",         "\r",   "\r\n",     " ",     "\t",
        "#",        " #",           "$x",          "~",          ":~",   "=",        " B=",   "*",
        "!",        "$(touch ran)", "`touch ran`", ";touch ran", "\\n",  "é",        "“",     "”",
        "\302\240", "\357\273\277", "\001",        "\177",       "\201", "\342\202", "plain",
    };
    GString *value = g_string_new("");
    for (int left = g_rand_int_range(random, 0, 8); left > 0; left--) {
        if (g_rand_int_range(random, 0, 4))
            g_string_append(value, PICK(random, pieces));
        else
            g_string_append_c(value, (char)g_rand_int_range(random, 1, 256));
    }
    return g_string_free(value, false);
}

/* In double quotes, so that the test does not share the renderer's idea of quoting. */
static void append_double_quoted(GString *out, const char *name, const char *value) {
    g_autoptr(GString) escaped = g_string_new(value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\r", "\\r", 0);
    g_string_append_printf(out, "%s=\"%s\"\n", name, escaped->str);
}

/* What `script` prints after `. ./saved`, which must run nothing. */
static char *run_after_sourcing(const char *shell, const char *locale, const char *script) {
    g_autofree char *path = g_build_filename(rig.directory, "saved", NULL);
    cr_assert(g_file_set_contents(path, rig_read(), -1, NULL));
    g_autofree char *whole = g_strconcat(". ./saved 2>/dev/null\n", script, "\n[ ! -e ran ]", NULL);
    return rig_run((const char *[]){"env", locale, shell, "-c", whole, NULL});
}

Test(env_property, any_value_survives_write_read_and_both_shells) {
    static const char *const names[] = {"A", "IFS", "PATH", "PS1", "_x9", "export", "if", "unset"};
    for (guint32 seed = 0; seed < 30; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) input = g_string_new("");
        g_autoptr(GString) script = g_string_new("printf '%s|'");
        g_autoptr(GString) expected = g_string_new("");
        for (size_t i = 0; i < 100; i++) {
            g_autofree char *name =
                i < G_N_ELEMENTS(names) ? g_strdup(names[i]) : g_strdup_printf("v%03zu", i);
            g_autofree char *value = random_value(random);
            append_double_quoted(input, name, value);
            g_string_append_printf(script, " \"%s=$%s\"", name, name);
            g_string_append_printf(expected, "%s=%s|", name, value);
        }
        cr_assert_eq(rig_replace(input->str), 0, "seed %u: %s", seed, rig.fault.cause);
        cr_assert_eq(rig_replace(rig_read()), 0, "seed %u: %s", seed, rig.fault.cause);
        g_auto(GStrv) assignments = env_assignments(rig.env);
        g_autofree char *joined = g_strjoinv("|", assignments);
        g_autofree char *stored = g_strconcat(joined, "|", NULL);
        cr_assert_str_eq(stored, expected->str, "seed %u", seed);

        static const char *const shells[][2] = {
            {"dash", "LC_ALL=C"}, {"bash", "LC_ALL=C"}, {"bash", "LC_ALL=C.UTF-8"}};
        for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
            g_autofree char *sourced = run_after_sourcing(shells[i][0], shells[i][1], script->str);
            cr_assert_str_eq(sourced, expected->str, "seed %u in %s", seed, shells[i][0]);
        }
    }
}

Test(env_property, each_of_bashs_own_names_is_restored_refused_or_noted_and_runs_nothing) {
    static const char value[] = "a[$(touch ran)]";
    g_autofree char *listed =
        rig_run((const char *[]){"env", "-i", "bash", "-c", "compgen -v", NULL});
    g_auto(GStrv) names = g_strsplit(g_strchomp(listed), "\n", -1);
    cr_assert(g_strv_contains((const char *const *)names, "RANDOM"));
    for (char **name = names; *name; name++) {
        g_autofree char *input = g_strdup_printf(AT_START "%s='%s'\nlast=1\n", *name, value);
        g_string_truncate(rig.notes, 0);
        if (rig_replace(input) != 0) {
            assert_contains(rig.fault.cause, "arithmetic");
            continue;
        }
        g_autofree char *script = g_strdup_printf("printf %%s \"$last$%s\"", *name);
        for (const char *const *shell = (const char *[]){"dash", "bash", NULL}; *shell; shell++) {
            g_autofree char *sourced = run_after_sourcing(*shell, "LC_ALL=C", script);
            cr_assert_eq(sourced[0], '1', "%s stops %s", *name, *shell);
            cr_expect(strcmp(sourced + 1, value) == 0 || strstr(rig.notes->str, *name), "%s in %s",
                      *name, *shell);
        }
    }
}

/* The error, if any, and then the file. Without `random`, the text goes in one write. */
static char *outcome_of(const GString *text, bool replace, GRand *random) {
    cr_assert_eq(rig_replace("A=old\nAB=old\nZ=old\n"), 0);
    struct env_edit *edit = env_edit_begin(rig.env, replace);
    for (size_t at = 0, size; at < text->len; at += size) {
        size = random ? (size_t)g_rand_int_range(random, 1, 9) : text->len;
        size = MIN(size, text->len - at);
        env_edit_write(edit, text->str + at, size, NULL);
        if (random && g_rand_int_range(random, 0, 4) == 0)
            env_edit_flush(edit, NULL);
    }
    rig_flush(edit);
    struct fault fault = rig.fault;
    rig_end(edit);
    return g_strconcat(fault.cause, "\n", rig_read(), NULL);
}

Test(env_property, splits_and_flushes_do_not_change_the_outcome) {
    static const char *const lines[] = {
        "A=1",
        "export AB = two words # c",
        "unset AB",
        "unset A",
        "B='x\r\ny'\\''z'",
        "",
        "# it's",
        "E=`it's\n\"x\" # y`",
        "C=\"q\\\"\\\n\\n\"",
        "\357\273\277D=é\302\240",
        "AGENT_BROWSER_HEADED=false",
    };
    static const char *const ends[] = {"\n", "\n", "\r\n", "\r"};
    unsigned refused = 0, seeds = 150;
    for (guint32 seed = 0; seed < seeds; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new("");
        for (int left = g_rand_int_range(random, 2, 7); left > 0; left--)
            g_string_append_printf(text, "%s%s", PICK(random, lines), PICK(random, ends));
        if (seed % 3 == 0)
            g_string_insert_c(text, g_rand_int_range(random, 0, (int)text->len),
                              PICK(random, "'\"\n="));
        if (g_rand_boolean(random))
            g_string_truncate(text, text->len - 1);
        g_autofree char *whole = outcome_of(text, seed % 2, NULL);
        g_autofree char *split = outcome_of(text, seed % 2, random);
        cr_assert_str_eq(split, whole, "seed %u: %s\nagainst %s", seed, split, whole);
        if (whole[0] != '\n') {
            cr_assert(g_str_has_suffix(whole, "\nA=old\nAB=old\nZ=old\n"), "seed %u", seed);
            refused++;
        }
    }
    cr_assert(refused > 0 && refused < seeds / 2);
}
