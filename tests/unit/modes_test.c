#include "miosafs/core/vt/modes.h"

#include <criterion/criterion.h>

static struct modes after(const char *output, size_t piece) {
    struct modes modes = {0};
    for (size_t at = 0, size = strlen(output); at < size; at += piece)
        modes_follow(&modes, output + at, MIN(piece, size - at));
    return modes;
}

static char *text_of(struct modes modes, void (*append)(const struct modes *, GString *)) {
    GString *text = g_string_new(NULL);
    append(&modes, text);
    return g_string_free(text, FALSE);
}

static void expect_setting(const char *output, const char *expected) {
    for (size_t piece = 1; piece <= strlen(output); piece++) {
        g_autofree char *setting = text_of(after(output, piece), modes_append_setting);
        g_autofree char *shown = g_strescape(setting, NULL);
        cr_assert_str_eq(setting, expected, "in pieces of %zu: %s", piece, shown);
    }
    g_autofree char *undoing = text_of(after(output, 1), modes_append_undoing);
    g_autofree char *both = g_strconcat(output, undoing, NULL);
    struct modes undone = after(both, 1);
    g_autofree char *left = text_of(undone, modes_append_setting);
    cr_assert(!*left && !undone.keyboards[1].depth && !undone.keyboards[1].base, "%s", output + 1);
}

Test(modes, each_is_set_again_and_undone) {
    static const char *const outputs[] = {
        "\033[?1049h",
        "\033[?47h",
        "\033[?1h",
        "\033=",
        "\033[?25l",
        "\033[?7l",
        "\033[4h",
        "\033[?1004h",
        "\033[?2026h",
        "\033[>4;2m",
        "\033[5 q",
        "\033)0",
        "\033[=5u",
        "\033[>1u\033[?1049h\033[>3u\033[>31u",
        "\0337\033[2;9r\0338",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        expect_setting(outputs[i], outputs[i]);
}

Test(modes, only_the_last_word_counts) {
    expect_setting("\033[?1000;1006;1002h\033[31mx\033[?1h\033[?1l", "\033[?1002h\033[?1006h");
    expect_setting("\033[?1002h\033[?1000l\033[>4;2m\033[>4m\033[?u\033[u\033[?1$p", "");
    expect_setting("\033[>1u\033[>3u\033[<u\033[=4;2u", "\033[>5u");
    expect_setting("\033[=1u\033[>1u\033[<9u", "");
    expect_setting("\033[?1049h\033[>1u\033[?1049l", "");
    expect_setting("\033[?1049h\033[?1h\033=\033[2;9r\033[!p", "\033[?1049h");
    expect_setting("\033[?1049h\033[>1u\033[?1\033c\033[?2\033[?1h", "\033[?1h");
}

Test(modes, what_was_never_set_is_left_alone) {
    g_autofree char *undoing = text_of(after("\033[?1049h\033[?1049l", 1), modes_append_undoing);
    cr_assert(!strstr(undoing, "1049") && !strchr(undoing, 'u') && !strchr(undoing, 'q'));
}

Test(modes, know_the_arrow_keys) {
    struct modes on = after("\033[?7;1h", 1), off = after("\033[?1h\033c", 1);
    cr_assert(modes_have_application_cursor(&on) && !modes_have_application_cursor(&off));
}
