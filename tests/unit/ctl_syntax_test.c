#include "miosafs/fs/ctl_syntax.h"

#include <criterion/criterion.h>
#include <errno.h>

static struct fault fault;

Test(ctl_syntax, joined_windows_files_give_their_words) {
    static const char text[] = "\uFEFF# one\r\n\r\n  keys\tC-c  #\r\n\uFEFF# two\n\uFEFFhangup";
    g_autoptr(GPtrArray) lines = ctl_split(text, strlen(text), &fault);
    cr_assert_eq(lines->len, 2);
    cr_assert(g_strv_equal(lines->pdata[0], (const char *[]){"keys", "C-c", "#", NULL}));
    cr_assert(g_strv_equal(lines->pdata[1], (const char *[]){"hangup", NULL}));
}

Test(ctl_syntax, utf_16_and_a_full_stdio_buffer_are_refused) {
    cr_assert(!ctl_split("s\0t\0o\0p\0", 8, &fault) && fault.code == EINVAL);
    cr_assert_not_null(strstr(fault.cause, "UTF-16"));
    g_autofree char *blank = g_strnfill(4096, '\n');
    cr_assert(!ctl_split(blank, 4096, &fault) && fault.code == EINVAL);
    g_autoptr(GPtrArray) lines = ctl_split(blank, 4095, &fault);
    cr_assert_eq(lines->len, 0);
}
