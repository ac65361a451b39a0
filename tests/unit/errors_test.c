#include "miosafs/core/account/errors.h"

#include <criterion/criterion.h>
#include <errno.h>

static char *text_of(GBytes *bytes) {
    size_t size;
    g_autofree char *data = g_bytes_unref_to_data(bytes, &size);
    return g_strndup(size ? data : "", size);
}

static void assert_line(const char *path, struct fault fault, const char *expected) {
    g_autofree char *line = text_of(error_line(path, &fault));
    cr_assert(g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\dZ ", line, 0, 0));
    cr_assert_str_eq(strchr(line, ' ') + 1, expected);
}

Test(errors, a_line_has_time_path_cause_cure_and_request) {
    assert_line("a/env", (struct fault){EIO, "why", "do", "r-1"}, "a/env: why; do (request r-1)\n");
    assert_line("a/env", (struct fault){.cause = "100%s"}, "a/env: note: 100%s\n");
}

Test(errors, foreign_text_adds_no_line_and_no_control_character) {
    assert_line("a\nb", (struct fault){EIO, "\033[2J\u2028\xe7\xaa", "\r", "\t"},
                "a b:  [2J \uFFFD\uFFFD;   (request  )\n");
}

Test(errors, the_newest_64_lines_are_kept_in_order) {
    struct error_log log = {0};
    g_autofree char *nothing = text_of(error_log_text(&log));
    cr_assert_str_empty(nothing);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int i = 1; i <= 100; i++) {
        g_autofree char *text = g_strdup_printf("%d\n", i);
        g_autoptr(GBytes) line = g_bytes_new(text, strlen(text));
        error_log_add(&log, line);
        g_string_append(expected, i > 100 - 64 ? text : "");
    }
    g_autofree char *kept = text_of(error_log_text(&log));
    cr_assert_str_eq(kept, expected->str);
    error_log_finish(&log);
}
