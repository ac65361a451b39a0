#include "miosafs/local/http/head.h"

#include <criterion/criterion.h>
#include <string.h>

static bool parse(const char *text, struct http_head *line) {
    struct local_error error;
    return http_parse_request_line(text, strlen(text), line, &error);
}

Test(framing, arguments_keep_any_bytes) {
    struct http_head line;
    cr_assert(parse("GET /a%2Db?flag&path=//../%0A%00%ff+%2B%26=?; HTTP/1.1", &line));
    cr_assert_str_eq(line.path, "/a-b");
    static const char expected[] = "//../\n\0\xff +&=?;";
    const GString *path = g_hash_table_lookup(line.arguments, "path");
    cr_assert_eq(path->len, sizeof expected - 1);
    cr_assert_arr_eq(path->str, expected, path->len);
    http_head_clear(&line);
}

Test(framing, malformed_lines_are_refused) {
    static const char *const lines[] = {
        "",
        "GET",
        "GET /",
        "GET / HTTP/2",
        "GET /a b HTTP/1.1",
        "GET /%00 HTTP/1.1",
        "GET /?a=% HTTP/1.1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        struct http_head line;
        cr_assert_not(parse(lines[i], &line), "%s", lines[i]);
        http_head_clear(&line);
    }
}

Test(framing, chunks_split_anywhere_end_at_the_same_byte) {
    static const char body[] = "2\r\n\r\n\r\nA;x=y\r\n0123456789\r\n0\r\nA: b\r\n\r\nGET";
    size_t length = sizeof body - 1;
    for (size_t cut = 0; cut <= length; cut++) {
        struct http_framing framing = FRAMING_OF_CHUNKS;
        g_autoptr(GString) content = g_string_new(NULL);
        size_t taken = framing_feed(&framing, body, cut, content);
        taken += framing_feed(&framing, body + cut, length - cut, content);
        cr_assert_eq(framing.state, FRAMING_COMPLETE);
        cr_assert_str_eq(body + taken, "GET");
        cr_assert_str_eq(content->str, "\r\n0123456789");
    }
}

Test(framing, malformed_chunks_break_it) {
    g_autofree char *endless = g_strnfill(300, '0');
    const char *const bodies[] = {"\r\n", "-1\r\n", "1\r\nab\r\n", "10000000000000000\r\n",
                                  endless};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct http_framing framing = FRAMING_OF_CHUNKS;
        g_autoptr(GString) content = g_string_new(NULL);
        framing_feed(&framing, bodies[i], strlen(bodies[i]), content);
        cr_assert_eq(framing.state, FRAMING_BROKEN, "%s", bodies[i]);
    }
}
