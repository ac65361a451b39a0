#include "miosafs/core/vt/page.h"

#include <criterion/criterion.h>

#define WITH_SIZE(literal) literal, sizeof(literal) - 1

static void assert_text(const char *output, size_t size, const char *expected) {
    g_autoptr(GBytes) bytes = page_text(output, size);
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cr_assert_str_eq(text, expected, "%s", text);
}

Test(page, plain_text_is_exact) {
    assert_text(NULL, 0, "");
    assert_text(WITH_SIZE("a\tb  \n\n  é 日本 [1m"), "a\tb  \n\n  é 日本 [1m");
}

Test(page, sequences_and_controls_go) {
    assert_text(WITH_SIZE("\033[1;31mred\033[0m \033(B\033[?25lx\0337y\a\0z"), "red xyz");
    assert_text(WITH_SIZE("\033]0;title\aa\033]8;;http://x\033\\b\033P1$r\033\\c"), "abc");
    assert_text(WITH_SIZE("\033]never ended\nnext\033[3"), "\nnext");
    assert_text(WITH_SIZE("a\302\233b\033\033[mc"), "abc");
}

Test(page, a_progress_bar_shows_its_last_state) {
    assert_text(WITH_SIZE("a\r\nb\r\r\n\r10%\r\033[K99%\r\n"), "a\nb\n99%\n");
    assert_text(WITH_SIZE("10%\r20%\r"), "20%");
    assert_text(WITH_SIZE("wait -\b\\\b|\bdone\n\b\bé\bN\bNAME\b\b\n"), "wait done\nNAME\n");
}

Test(page, bad_bytes_are_replaced) {
    assert_text(WITH_SIZE("a\377b\303"), "a\357\277\275b\357\277\275");
}

Test(page, it_starts_at_a_line_unless_that_costs_most_of_it) {
    cr_assert_eq(page_start(WITH_SIZE("one\ntwo\nthree\n"), 0), 0);
    cr_assert_eq(page_start(WITH_SIZE("one\ntwo\nthree\n"), 4), 4);
    cr_assert_eq(page_start(WITH_SIZE("one\ntwo\nthree\n"), 5), 8);
    cr_assert_eq(page_start(WITH_SIZE("a very long line\n$ "), 2), 2);
}

Test(page, its_start_spares_characters_and_sequences) {
    cr_assert_eq(page_start(WITH_SIZE("0123456789"), 6), 6);
    cr_assert_eq(page_start(WITH_SIZE("日本語"), 4), 6);
    cr_assert_eq(page_start(WITH_SIZE("a\033[38;5;196mred"), 7), 12);
    cr_assert_eq(page_start(WITH_SIZE("a\033[mbc"), 4), 4);
}

Test(page, its_end_spares_lines_characters_and_sequences) {
    cr_assert_eq(page_end(WITH_SIZE("one\ntw"), true), 4);
    cr_assert_eq(page_end(WITH_SIZE("one\ntw"), false), 6);
    cr_assert_eq(page_end(WITH_SIZE("no line"), true), 7);
    cr_assert_eq(page_end("日本", 5, true), 3);
    cr_assert_eq(page_end(WITH_SIZE("日本"), true), 6);
    cr_assert_eq(page_end(WITH_SIZE("a\033[38;5"), false), 1);
    cr_assert_eq(page_end(WITH_SIZE("a\033]0;title\033"), false), 1);
    cr_assert_eq(page_end(WITH_SIZE("a\033]0;t\033\\\033[m"), false), 11);
    cr_assert_eq(page_end(NULL, 0, true), 0);
}

Test(page, words_are_found_through_colours_and_blanks) {
    g_autoptr(GString) words = page_words(WITH_SIZE("\033[1mLocal\033[m: \t http\r\n50%\r"));
    cr_assert_str_eq(words->str, "Local: http\n50%");
}
