#include "miosafs/core/vt/tail.h"

/* As ECMA-48 has them, whole or cut off. A string with no end goes only as far as its line. */
static const char sequences[] = "\\e(?:\\[[0-?]*+[ -/]*+[@-~]?"
                                "|[\\]PX^_][^\\a\\e\\n]*+(?:\\a|\\e\\\\)?"
                                "|[ -/]*+[0-~]?)";

static void append_printable(GString *out, const GString *text) {
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        /* What a return would overwrite, such as a progress bar, keeps a line of its own. */
        if (character == '\r' && at[1] != '\n' && at[1] != '\r' && at > valid && at[-1] != '\n')
            g_string_append_c(out, '\n');
        else if (character == '\n' || character == '\t' || !g_unichar_iscntrl(character))
            g_string_append_unichar(out, character);
    }
}

static void append_but_nuls(GString *out, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (bytes[i])
            g_string_append_c(out, bytes[i]);
    }
}

size_t tail_append(GString *out, const char *output, size_t size, size_t max) {
    static GRegex *regex;
    if (!regex)
        regex = g_regex_new(sequences, G_REGEX_RAW, 0, NULL);
    size_t cut = size - MIN(size, max);
    for (int i = 0; i < 3 && cut > 0 && cut < size && (output[cut] & 0xc0) == 0x80; i++)
        cut++;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GMatchInfo) match = NULL;
    size_t at = cut;
    g_regex_match_full(regex, output, (gssize)size, (int)(cut - MIN(cut, TAIL_LOOK_BACK)), 0,
                       &match, NULL);
    for (int start, end; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        if ((size_t)start < cut)
            cut = MAX(cut, (size_t)end);
        else
            append_but_nuls(text, output + at, (size_t)start - at);
        at = MAX(at, (size_t)end);
    }
    append_but_nuls(text, output + at, size - at);
    append_printable(out, text);
    return cut;
}
