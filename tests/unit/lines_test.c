#include "miosafs/base/lines.h"

#include <criterion/criterion.h>

static GBytes *excuse(void) {
    return g_bytes_new_static("lost\n", 5);
}

static void add_number(struct line_reader *reader, int number) {
    g_autofree char *text = g_strdup_printf("%d\n", number);
    g_autoptr(GBytes) line = g_bytes_new(text, strlen(text));
    line_reader_add(reader, line);
}

static void take(struct line_reader *reader, size_t size, GString *out) {
    g_autoptr(GBytes) bytes = line_reader_peek(reader, size);
    g_string_append_len(out, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    line_reader_advance(reader, g_bytes_get_size(bytes));
}

Test(lines, a_slow_reader_loses_the_oldest_but_not_the_one_that_it_has_begun) {
    struct line_reader reader = {.limit = 3};
    g_autoptr(GString) out = g_string_new(NULL);
    add_number(&reader, 100);
    take(&reader, 1, out);
    for (int number = 101; number <= 105; number++)
        add_number(&reader, number);
    take(&reader, 100, out);
    cr_assert_str_eq(out->str, "100\n104\n105\n");
    line_reader_finish(&reader);
}

Test(lines, excuses_do_not_pile_up_for_one_that_reads_a_byte_at_a_time) {
    struct line_reader reader = {4, .excuse = excuse};
    g_autoptr(GString) out = g_string_new(NULL);
    for (int number = 1000; number < 2000; number++) {
        add_number(&reader, number);
        take(&reader, 1, out);
        cr_assert_leq(reader.lines.length, 5);
    }
    cr_assert(g_regex_match_simple("^((\\d{4}|lost)\n)+$", out->str, 0, 0));
    cr_assert_not_null(strstr(out->str, "lost"));
    line_reader_finish(&reader);
}
