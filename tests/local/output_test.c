#include "miosafs/local/jail/output.h"

#include <criterion/criterion.h>

Test(output, text_split_anywhere_is_unchanged) {
    static const char whole[] = "a\0é€😀\r\n";
    size_t length = sizeof whole - 1;
    for (size_t cut = 0; cut <= length; cut++) {
        g_autoptr(GString) text = g_string_new(NULL);
        size_t taken = cut - output_append_text(text, whole, cut, false);
        cr_assert_eq(output_append_text(text, whole + taken, length - taken, false), 0);
        cr_assert_eq(text->len, length);
        cr_assert_arr_eq(text->str, whole, length);
    }
}

Test(output, invalid_bytes_are_replaced) {
    g_autoptr(GString) text = g_string_new(NULL);
    cr_assert_eq(output_append_text(text, "\xff.\xe2.\xe2", 5, true), 0);
    cr_assert_str_eq(text->str, "\uFFFD.\uFFFD.\uFFFD");
}
