#include "miosafs/core/vt/page.h"

#include <string.h>

#define UTF8_MAX 4

/* As ECMA-48 has them, whole or cut off. A string with no end goes only as far as its line. */
static const char any_sequence[] = "\\e(?:\\[[0-?]*+[ -/]*+[@-~]?"
                                   "|[\\]PX^_][^\\a\\e\\n]*+(?:\\a|\\e\\\\)?"
                                   "|[ -/]*+[0-~]?)";
static const char unfinished_sequence[] = "\\e(?:\\[[0-?]*+[ -/]*+"
                                          "|[\\]PX^_][^\\a\\e\\n]*+\\e?"
                                          "|[ -/]*+)\\z";

/* `regex` keeps the compiled pattern. */
static GMatchInfo *search(GRegex **regex, const char *pattern, const char *output, size_t size,
                          size_t from) {
    GMatchInfo *match = NULL;
    if (!*regex)
        *regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_regex_match_full(*regex, size ? output : "", (gssize)size, (int)from, 0, &match, NULL);
    return match;
}

static GMatchInfo *find_sequences(const char *output, size_t size, size_t from) {
    static GRegex *regex;
    return search(&regex, any_sequence, output, size, from);
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

size_t page_start(const char *output, size_t size, size_t cut) {
    if (cut == 0 || cut >= size)
        return MIN(cut, size);
    const char *newline = memchr(output + cut - 1, '\n', (size - cut) / 2 + 1);
    if (newline)
        return (size_t)(newline - output) + 1;
    for (int i = 1; i < UTF8_MAX && cut < size && continues_character(output[cut]); i++)
        cut++;
    g_autoptr(GMatchInfo) match = find_sequences(output, size, cut - MIN(cut, PAGE_LOOK_BACK));
    for (int start, end; g_match_info_matches(match) &&
                         g_match_info_fetch_pos(match, 0, &start, &end) && (size_t)start < cut;
         g_match_info_next(match, NULL))
        cut = MAX(cut, (size_t)end);
    return cut;
}

size_t page_end(const char *output, size_t size, bool wants_line) {
    static GRegex *regex;
    const char *newline = wants_line && size > 0 ? memrchr(output, '\n', size) : NULL;
    if (newline)
        return (size_t)(newline - output) + 1;
    g_autoptr(GMatchInfo) match =
        search(&regex, unfinished_sequence, output, size, size - MIN(size, PAGE_LOOK_BACK));
    int start;
    if (g_match_info_matches(match) && g_match_info_fetch_pos(match, 0, &start, NULL))
        return (size_t)start;
    for (size_t length = 1; length < UTF8_MAX && length <= size; length++) {
        const char *first = output + size - length;
        if (!continues_character(*first))
            return (unsigned char)*first >= 0xc2 && (size_t)g_utf8_skip[(guchar)*first] > length
                       ? size - length
                       : size;
    }
    return size;
}

static void append_but_nuls(GString *out, const char *bytes, size_t size) {
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strnlen(bytes + at, size - at);
        g_string_append_len(out, bytes + at, (gssize)length);
    }
}

static GString *without_sequences(const char *output, size_t size) {
    GString *text = g_string_sized_new(size);
    g_autoptr(GMatchInfo) match = find_sequences(output, size, 0);
    int at = 0;
    for (int start, end; g_match_info_matches(match); g_match_info_next(match, NULL), at = end) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        append_but_nuls(text, output + at, (size_t)(start - at));
    }
    if ((size_t)at < size)
        append_but_nuls(text, output + at, size - (size_t)at);
    return text;
}

GBytes *page_text(const char *output, size_t size) {
    g_autoptr(GString) raw = without_sequences(output, size);
    g_autofree char *valid = g_utf8_make_valid(raw->str, (gssize)raw->len);
    GString *text = g_string_sized_new(raw->len);
    size_t line = 0, cursor = 0; /* the text is cut there once more of its line is printed */
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '\n') {
            line = cursor = g_string_append_c(text, '\n')->len;
        } else if (character == '\r') {
            cursor = line;
        } else if (character == '\b' && cursor > line) {
            cursor = (size_t)(g_utf8_prev_char(text->str + cursor) - text->str);
        } else if (character == '\t' || !g_unichar_iscntrl(character)) {
            cursor = g_string_append_unichar(g_string_truncate(text, cursor), character)->len;
        }
    }
    return g_string_free_to_bytes(text);
}

GString *page_words(const char *output, size_t size) {
    GString *text = without_sequences(output, size);
    size_t length = 0;
    for (size_t i = 0; i < text->len; i++) {
        char byte = (char)(text->str[i] == '\t' ? ' ' : text->str[i]);
        if (byte != '\r' && (byte != ' ' || length == 0 || text->str[length - 1] != ' '))
            text->str[length++] = byte;
    }
    return g_string_truncate(text, length);
}
