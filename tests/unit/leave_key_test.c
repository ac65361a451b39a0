#include "miosafs/core/vt/leave_key.h"

#include <criterion/criterion.h>

/* Where the key begins, or -1. It must not depend on how the input is split. */
static void expect_key_at(const char *input, int expected) {
    size_t size = strlen(input);
    for (size_t piece = 1; piece <= size; piece++) {
        struct leave_finder finder = {.byte = 0x1d};
        int found = -1;
        for (size_t at = 0, excess; at < size && found < 0; at += piece) {
            size_t length = MIN(piece, size - at);
            if (leave_key_find(&finder, input + at, length, &excess))
                found = (int)(at + length - excess);
        }
        cr_assert_eq(found, expected, "%s in pieces of %zu: %d", input + 1, piece, found);
    }
}

Test(leave_key, is_found_in_each_encoding) {
    static const char *const keys[] = {
        "\035",          "\033[93;5u",     "\033[93;5:1u",   "\033[93;5:2u",
        "\033[93;69u",   "\033[93;197:1u", "\033[93:125;5u", "\033[1098::93;5u",
        "\033[57:93;6u", "\033[27;5;93~",  "\033[27;6;93~",  "\033[221;27;29;1;8;1_",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *input = g_strconcat("a\033\033[A", keys[i], "b", NULL);
        expect_key_at(input, 5);
    }
}

Test(leave_key, is_no_other_key) {
    static const char *const keys[] = {
        "]",
        "\033[93u",
        "\033[93;3u",
        "\033[93;7u",
        "\033[93;5:3u",
        "\033[93:125;6u",
        "\033[43::93;5u",
        "\033[?93;5u",
        "\033[93;5R",
        "\033[27;5;91~",
        "\033[27;3;93~",
        "\033[221;27;29;0;8;1_",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        expect_key_at(keys[i], -1);
}

Test(leave_key, is_text_in_a_paste) {
    expect_key_at("\033[200~\035\033[93;5u\033[201~", -1);
    expect_key_at("\033[200~\035\033[201~\035", 13);
}
