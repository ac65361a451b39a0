#include "miosafs/core/vt/questions.h"

#include "miosafs/core/vt/emulator.h"

enum answer_figures {
    NONE,
    CURSOR,
    SIZE
};

/* The answer is `before`, the figures as "row;column", and `after`. */
static const struct question_kind {
    char text[9];
    enum answer_figures figures;
    const char *before, *after;
} kinds[] = {
    {"\033[6n", CURSOR, "\033[", "R"},
    {"\033[?6n", CURSOR, "\033[?", "R"},
    {"\033[18t", SIZE, "\033[8;", "t"},
    {"\033[5n", NONE, "\033[0n", ""},   /* status: well */
    {"\033[c", NONE, "\033[?1;2c", ""}, /* attributes: a VT100, as screen and tmux say */
    {"\033[0c", NONE, "\033[?1;2c", ""},
    {"\033[>c", NONE, "\033[>0;0;0c", ""},
    {"\033[>0c", NONE, "\033[>0;0;0c", ""},
    {"\033[>q", NONE, "\033P>|miosafs", "\033\\"},
    {"\033[>0q", NONE, "\033P>|miosafs", "\033\\"},
    {"\033]10;?\a", NONE, "\033]10;rgb:ffff/ffff/ffff", "\a"}, /* colours: white on black */
    {"\033]10;?\033\\", NONE, "\033]10;rgb:ffff/ffff/ffff", "\033\\"},
    {"\033]11;?\a", NONE, "\033]11;rgb:0000/0000/0000", "\a"},
    {"\033]11;?\033\\", NONE, "\033]11;rgb:0000/0000/0000", "\033\\"},
};

/* Unrolled, so that a flood of colours costs a few comparisons with constants for each. */
static const struct question_kind *kind_at(const char *text, size_t size) {
#pragma GCC unroll 16
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i].text);
        if (length <= size && memcmp(text, kinds[i].text, length) == 0)
            return &kinds[i];
    }
    return NULL;
}

/* Questions that begin in the first `starts` bytes, and end after `position`, which is at `new`. */
static void find(const char *bytes, size_t size, size_t starts, const char *new, uint64_t position,
                 GArray *found) {
    const char *end = bytes + size, *last = bytes + starts;
    for (const char *at = bytes; (at = memchr(at, '\033', (size_t)(last - at))); at++) {
        const struct question_kind *kind = kind_at(at, (size_t)(end - at));
        ptrdiff_t length = kind ? at + strlen(kind->text) - new : 0;
        if (length > 0 && found->len < QUESTIONS_MAX)
            g_array_append_vals(found, &(struct question){position + (size_t)length, kind}, 1);
    }
}

void questions_find(struct question_finder *finder, const char *output, size_t size,
                    GArray *found) {
    char seam[2 * sizeof finder->tail];
    size_t length = output_join(finder->tail, sizeof finder->tail, output, size, seam);
    if (found && size > 0) {
        find(seam, length, sizeof finder->tail, seam + sizeof finder->tail, finder->position,
             found);
        find(output, size, size, output, finder->position, found);
    }
    finder->position += size;
}

void question_answer(const struct question *question, struct terminal_size size, unsigned x,
                     unsigned y, GString *answers) {
    const struct question_kind *kind = question->kind;
    g_string_append(answers, kind->before);
    if (kind->figures == CURSOR)
        g_string_append_printf(answers, "%u;%u", y + 1, MIN(x + 1, (unsigned)size.cols));
    else if (kind->figures == SIZE)
        g_string_append_printf(answers, "%d;%d", size.rows, size.cols);
    g_string_append(answers, kind->after);
}

static const char any_question[] =
    "\\x05|\\eZ"                                       /* answerback, identity */
    "|\\e\\[(?:[?>=]?[0-9;]{0,32}[cn]"                 /* attributes, status, cursor */
    "|\\??[0-9]{0,8}\\$[puw]|[01]?x|\"v"               /* modes and other state */
    "|>0?q|\\?u|\\?[0-9]{1,8}m|\\?[0-9;]{1,32}S"       /* version, keyboard, graphics */
    "|(?:1[1345689]|2[01])(?:;[0-9])?t)"               /* the window */
    "|\\e\\][0-9][ -~]{0,4000}?[;=]\\?(?:\\a|\\e\\\\)" /* colours, clipboard */
    "|\\eP[$+]q[ -~]{0,4000}\\e\\\\"                   /* settings, terminfo */
    "|\\e_G(?=[^;\\e]{0,256}a=q)[ -~]{0,4000}\\e\\\\"; /* kitty's images */

void questions_remove(GString *output) {
    g_autoptr(GRegex) pattern = g_regex_new(any_question, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GString) rest = g_string_sized_new(output->len);
    int from = 0;
    g_regex_match_full(pattern, output->str, (gssize)output->len, 0, 0, &match, NULL);
    for (int start, end; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        g_string_append_len(rest, output->str + from, start - from);
        from = end;
    }
    g_string_erase(output, 0, from);
    g_string_prepend_len(output, rest->str, (gssize)rest->len);
}
