#include "miosafs/base/text.h"

#include <stdarg.h>
#include <time.h>
#include <uv.h>

void text_append_plain(GString *out, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        GUnicodeType type = g_unichar_type(character);
        bool breaks = type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
                      type == G_UNICODE_PARAGRAPH_SEPARATOR;
        g_string_append_unichar(out, breaks ? ' ' : character);
    }
}

void text_append_field(GString *out, const char *key, const char *value_format, ...) {
    va_list arguments;
    va_start(arguments, value_format);
    g_autofree char *value = g_strdup_vprintf(value_format, arguments);
    va_end(arguments);
    g_string_append(out, key);
    g_string_append_c(out, ' ');
    text_append_plain(out, value);
    g_string_append_c(out, '\n');
}

struct time_text text_of_time(int64_t unix_seconds) {
    struct time_text result = {""};
    time_t seconds = unix_seconds;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number) {
    return text && g_ascii_string_to_signed(text, 10, min, max, number, NULL);
}

char *text_random_token(void) {
    guint64 halves[2];
    if (uv_random(NULL, NULL, halves, sizeof halves, 0, NULL) != 0)
        g_error("the kernel gives no random bytes");
    return g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", halves[0],
                           halves[1]);
}

void text_append_shell_word(GString *out, const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append(out, quoted);
}
