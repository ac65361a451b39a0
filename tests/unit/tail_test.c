#include "miosafs/core/vt/tail.h"

#include <criterion/criterion.h>

static void assert_tail(const char *output, size_t size, size_t max, const char *text,
                        size_t omitted) {
    g_autoptr(GString) out = g_string_new(NULL);
    cr_assert_eq(tail_append(out, output, size, max), omitted, "%s", text);
    cr_assert_str_eq(out->str, text, "%s", out->str);
}

#define ASSERT_TAIL(output, max, text, omitted)                                                    \
    assert_tail(output, sizeof(output) - 1, max, text, omitted)

Test(tail, plain_text_is_exact) {
    ASSERT_TAIL("", 99, "", 0);
    ASSERT_TAIL("a\tb  \n\n  é 日本 [1m", 99, "a\tb  \n\n  é 日本 [1m", 0);
}

Test(tail, sequences_and_controls_go) {
    ASSERT_TAIL("\033[1;31mred\033[0m \033(B\033[?25lx\0337y\a\b\0z", 99, "red xyz", 0);
    ASSERT_TAIL("\033]0;title\aa\033]8;;http://x\033\\b\033P1$r\033\\c", 99, "abc", 0);
    ASSERT_TAIL("\033]never ended\nnext\033[3", 99, "\nnext", 0);
    ASSERT_TAIL("a\302\233b\033\033[mc", 99, "abc", 0);
}

Test(tail, a_return_ends_a_line) {
    ASSERT_TAIL("a\r\nb\r\r\n\r10%\r\033[K99%\r\n", 99, "a\nb\n10%\n99%\n", 0);
}

Test(tail, bad_bytes_are_replaced) {
    ASSERT_TAIL("a\377b\303", 99, "a\357\277\275b\357\277\275", 0);
}

Test(tail, the_cut_spares_characters_and_sequences) {
    ASSERT_TAIL("0123456789", 4, "6789", 6);
    ASSERT_TAIL("日本語", 5, "語", 6);
    ASSERT_TAIL("a\033[38;5;196mred", 8, "red", 12);
    ASSERT_TAIL("a\033[mbc", 2, "bc", 4);
}
