#include "miosafs/fs/ctl_syntax.h"

#include <criterion/criterion.h>
#include <errno.h>

static struct fault fault;

Test(ctl_syntax, joined_windows_files_give_their_words) {
    static const char text[] = "\uFEFF# one\r\n\r\n  keys\tC-c  #\r\n\uFEFF# two\n\uFEFFhangup";
    g_auto(GStrv) lines = ctl_lines(text, strlen(text), &fault);
    cr_assert_eq(g_strv_length(lines), 2);
    g_auto(GStrv) words = ctl_words(lines[0]);
    cr_assert(g_strv_equal((const char **)words, (const char *[]){"keys", "C-c", "#", NULL}));
    cr_assert_str_eq(lines[1], "hangup");
}

Test(ctl_syntax, utf_16_and_a_full_stdio_buffer_are_refused) {
    cr_assert(!ctl_lines("s\0t\0o\0p\0", 8, &fault) && fault.code == EINVAL);
    cr_assert_not_null(strstr(fault.cause, "UTF-16"));
    g_autofree char *blank = g_strnfill(4096, '\n');
    cr_assert(!ctl_lines(blank, 4096, &fault) && fault.code == EINVAL);
    g_auto(GStrv) lines = ctl_lines(blank, 4095, &fault);
    cr_assert_eq(g_strv_length(lines), 0);
}

Test(ctl_syntax, escapes_give_any_byte_but_nul) {
    g_autofree char *text = ctl_unquote("$'a\\n\\'\\\\\\377 \\0011'", &fault);
    cr_assert_str_eq(text, "a\n'\\\377 \0011");
    static const char *const refused[] = {"$'\\000'", "$'\\0'", "$'\\x41'", "$'\\400'",
                                          "$'a' b",   "$'a",    "$'\\'",    "$'"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        cr_expect(!ctl_unquote(refused[i], &fault) && fault.code == EINVAL, "%s", refused[i]);
}
