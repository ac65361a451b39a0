#include "miosafs/base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <uv.h>

bool text_is_plain(gunichar character) {
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_plain(GString *out, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(out, text_is_plain(character) ? character : ' ');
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

void text_append_cell(GString *out, const char *text) {
    if (out->len > 0 && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\t');
    text_append_plain(out, text && *text ? text : "-");
}

char *text_without_quotes(const char *text) {
    size_t size = strlen(text);
    bool is_quoted = size > 2 && strchr("\"'", *text) && text[size - 1] == *text;
    return is_quoted ? g_strndup(text + 1, size - 2) : g_strdup(text);
}

struct figure_text text_of_figure(double figure, int decimals) {
    struct figure_text result = {""};
    char format[] = {'%', '.', (char)('0' + (decimals < 0 ? 6 : decimals)), 'f', '\0'};
    if (isnan(figure))
        return result;
    char *end = strchr(g_ascii_formatd(result.text, sizeof result.text, format, figure), '\0');
    while (decimals < 0 && strchr(result.text, '.') && (end[-1] == '0' || end[-1] == '.'))
        *--end = '\0';
    return result;
}

struct figure_text text_of_amount(double amount, int decimals) {
    return text_of_figure(amount < 0 ? NAN : amount, decimals);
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

uint64_t text_random_id(void) {
    return (uint64_t)g_random_int() << 32 | g_random_int() | 1;
}

struct id_text text_of_id(uint64_t id) {
    struct id_text hex;
    g_snprintf(hex.text, sizeof hex.text, "%016" G_GINT64_MODIFIER "x", id);
    return hex;
}

bool text_to_id(const char *text, uint64_t *id) {
    return g_ascii_string_to_unsigned(text, 16, 1, UINT64_MAX, id, NULL);
}

void text_append_shell_word(GString *out, const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append(out, quoted);
}
