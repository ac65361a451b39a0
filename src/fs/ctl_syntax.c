#include "miosafs/fs/ctl_syntax.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

char **ctl_words(const char *line) {
    g_auto(GStrv) pieces = g_strsplit_set(line, " \t", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **piece = pieces; *piece; piece++) {
        if (**piece)
            g_strv_builder_add(words, *piece);
    }
    return g_strv_builder_end(words);
}

char **ctl_lines(const char *bytes, size_t size, struct fault *fault) {
    if (size > CTL_WRITE_MAX) {
        fault_set(fault, EINVAL, "write fewer or shorter lines", "one write has at most %d bytes",
                  CTL_WRITE_MAX);
        return NULL;
    }
    if (size > 0 && !g_utf8_validate_len(bytes, size, NULL)) {
        fault_set(fault, EINVAL, "save it as UTF-8", "the text is in UTF-16 or another encoding");
        return NULL;
    }
    g_autofree char *text = g_strndup(size > 0 ? bytes : "", size);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **line = lines; *line; line++) {
        const char *start = *line;
        /* On any line, as `cat a b` leaves one in the middle. */
        while (g_str_has_prefix(start, BYTE_ORDER_MARK))
            start += strlen(BYTE_ORDER_MARK);
        start += strspn(start, " \t");
        if (*start && *start != '#')
            g_strv_builder_add(kept, start);
    }
    return g_strv_builder_end(kept);
}

bool ctl_is_escaped(const char *text) {
    return g_str_has_prefix(text, "$'");
}

char *ctl_unquote(const char *text, struct fault *fault) {
    static const char form[] =
        "^\\$'(?:[^\\\\']++|\\\\[bfnrtv\\\\'\"]|\\\\(?!000)[0-3][0-7]{2})*+'$";
    static GRegex *regex;
    if (!ctl_is_escaped(text))
        return text_without_quotes(text);
    if (!regex)
        regex = g_regex_new(form, G_REGEX_RAW, 0, NULL);
    if (!g_regex_match(regex, text, 0, NULL)) {
        fault_set(fault, EINVAL, "it may hold \\n, \\t, \\r, \\\\, \\' and \\001 to \\377",
                  "$'…' does not end the line, or holds an unknown escape");
        return NULL;
    }
    g_autofree char *inside = g_strndup(text + 2, strlen(text) - 3);
    return g_strcompress(inside);
}

/* glibc's and bash's, as the guest's shell would name them. */
static int realtime_signal(const char *name) {
    int64_t step = 0;
    bool is_min = g_str_has_prefix(name, "RTMIN");
    if ((!is_min && !g_str_has_prefix(name, "RTMAX")) ||
        (name[5] && (name[5] != (is_min ? '+' : '-') ||
                     !text_to_number(name + 6, 0, SIGRTMAX - SIGRTMIN, &step))))
        return -1;
    return is_min ? SIGRTMIN + (int)step : SIGRTMAX - (int)step;
}

int ctl_signal_number(const char *word) {
    g_autofree char *upper = g_ascii_strup(word + (*word == '-'), -1);
    const char *name = upper + (g_str_has_prefix(upper, "SIG") ? 3 : 0);
    int64_t number;
    if (g_ascii_isdigit(*upper) && text_to_number(upper, 0, SIGRTMAX, &number))
        return (int)number;
    for (int each = 1; each < SIGRTMIN; each++) {
        if (g_strcmp0(name, sigabbrev_np(each)) == 0)
            return each;
    }
    return g_str_equal(name, "IO") ? SIGIO : realtime_signal(name);
}
