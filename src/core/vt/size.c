#include "miosafs/core/vt/size.h"

#include "miosafs/base/text.h"

#include <errno.h>

#define TEXT_LIMIT 4096

#define CURE "write COLS ROWS, as in 132 43, 132x43 or cols 132 rows 43"
#define COLS "(?<cols>-?[0-9]++)"
#define ROWS "(?<rows>-?[0-9]++)"
#define LABELLED_COLS "(?:cols|columns)\\s*+[=:]?\\s*+" COLS
#define LABELLED_ROWS "(?:rows|lines)\\s*+[=:]?\\s*+" ROWS

static const struct form {
    const char *pattern;
    bool labelled;
} forms[] = {
    {"^" COLS "\\s*+[x×,]?\\s*+" ROWS "$", false},
    {"^" LABELLED_COLS "[\\s,;]++" LABELLED_ROWS "$", true},
    {"^" LABELLED_ROWS "[\\s,;]++" LABELLED_COLS "$", true},
};

static char *without_comments(const char *text, size_t length) {
    g_autoptr(GRegex) ignored = g_regex_new("^\\x{FEFF}|#[^\\r\\n]*", 0, 0, NULL);
    return g_strstrip(g_regex_replace_literal(ignored, text, (gssize)length, 0, "", 0, NULL));
}

bool size_is_blank(const char *text, size_t length) {
    if (length > TEXT_LIMIT || !g_utf8_validate_len(text, length, NULL))
        return false;
    g_autofree char *words = without_comments(text, length);
    return !*words;
}

static bool read_dimension(const GMatchInfo *match, const char *name, int *dimension,
                           struct fault *fault) {
    g_autofree char *digits = g_match_info_fetch_named(match, name);
    int64_t number;
    if (!text_to_number(digits, TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX, &number))
        return fault_set(fault, EINVAL, CURE, "%s must be from %d to %d, not %.20s", name,
                         TERMINAL_SIZE_MIN, TERMINAL_SIZE_MAX, digits);
    *dimension = (int)number;
    return true;
}

bool size_parse(const char *text, size_t length, struct terminal_size *size, bool *looks_swapped,
                struct fault *fault) {
    if (length == 0)
        return fault_set(fault, EINVAL, CURE, "no size was given");
    if (length > TEXT_LIMIT)
        return fault_set(fault, EINVAL, CURE, "the size is over %d bytes long", TEXT_LIMIT);
    if (!g_utf8_validate_len(text, length, NULL))
        return fault_set(fault, EINVAL, CURE, "the size is not UTF-8 text");

    g_autofree char *words = without_comments(text, length);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GRegex) form = g_regex_new(forms[i].pattern, G_REGEX_CASELESS, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(form, words, 0, &match))
            continue;
        struct terminal_size parsed = {0};
        if (!read_dimension(match, "cols", &parsed.cols, fault) ||
            !read_dimension(match, "rows", &parsed.rows, fault))
            return false;
        *size = parsed;
        *looks_swapped = !forms[i].labelled && parsed.rows > parsed.cols;
        return true;
    }
    g_autoptr(GString) shown = g_string_new(NULL);
    text_append_plain(shown, words);
    return fault_set(fault, EINVAL, CURE, "\"%.60s\" is not a size", shown->str);
}
