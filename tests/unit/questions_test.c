#include "miosafs/core/terminal/answers.h"
#include "miosafs/core/vt/screen.h"

#include <criterion/criterion.h>

#define WHERE "\033[6n"
#define LAPSE_MS (ANSWERS_MINUTES * 60000)

static struct answers answers;

/* The same, however the output is split into frames. */
static void expect_answers(const char *output, const char *expected) {
    size_t size = strlen(output);
    g_autoptr(GBytes) bytes = g_bytes_new(output, size);
    for (size_t piece = 1; piece <= size; piece++) {
        struct question_finder finder = {0};
        g_autoptr(GArray) questions = g_array_new(FALSE, FALSE, sizeof(struct question));
        for (size_t at = 0; at < size; at += piece)
            questions_find(&finder, output + at, MIN(piece, size - at), questions);
        struct screen screen = {0};
        g_autoptr(GString) given = g_string_new(NULL);
        g_bytes_unref(screen_answer(&screen, bytes, &(struct size_change){0, {10, 3}}, 1, questions,
                                    given, &(struct fault){0}));
        screen_reset(&screen, 0);
        cr_assert_str_eq(given->str, expected, "%s in pieces of %zu", g_strescape(given->str, ""),
                         piece);
    }
}

Test(questions, the_cursor_is_where_it_was_when_asked) {
    expect_answers(WHERE "ab" WHERE "\r\n日\033[?6nlater", "\033[1;1R\033[1;3R\033[?2;3R");
    expect_answers("\0337\033[999;999H" WHERE "\0338", "\033[3;10R");
    expect_answers("0123456789" WHERE, "\033[1;10R");
}

Test(questions, others_are_answered_in_order) {
    expect_answers("\033[5n\033[18t\033[>c\033[>q\033[0c",
                   "\033[0n\033[8;3;10t\033[>0;0;0c\033P>|miosafs\033\\\033[?1;2c");
    expect_answers("\033]11;?\033\\\033]10;?\a",
                   "\033]11;rgb:0000/0000/0000\033\\\033]10;rgb:ffff/ffff/ffff\a");
}

Test(questions, none_brings_back_the_guests_text_or_answers_an_answer) {
    expect_answers("\033]2;reboot\a\033[21t\033]52;c;?\a\033P$qreboot\033\\\005", "");
    expect_answers("\033[1;1R\033[0n\033[?1;2c\033[>0;0;0c\033[8;3;10t[6n\033[16n", "");
}

Test(questions, are_removed_and_nothing_else_is) {
    static const char *const questions[] = {
        WHERE,
        "\033[?996n",
        "\033[c",
        "\033[=0c",
        "\033Z",
        "\033[?2026$p",
        "\033[>q",
        "\033[?u",
        "\033[21t",
        "\033[14;2t",
        "\033[?1;1S",
        "\033[?4m",
        "\033]4;1;?\a",
        "\033]52;c;?\033\\",
        "\033P$qm\033\\",
        "\033P+q544e\033\\",
        "\033_Gi=1,a=q;AAAA\033\\",
        "\005",
    };
    static const char kept[] = "\xff\033[1;31m\033[2 q\033[22;0t\033[u\033[2S\033]0;why?\a[6n";
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        g_autoptr(GString) output = g_string_new_len("", 1);
        g_string_append_printf(output, "%s%s%s%s", questions[i], kept, questions[i], kept);
        questions_remove(output);
        g_autofree char *expected = g_strconcat(kept, kept, NULL);
        cr_assert(!output->str[0] && g_str_equal(output->str + 1, expected), "question %zu", i);
    }
}

static guint take(void) {
    g_autoptr(GArray) due = answers_take(&answers);
    return due ? due->len : 0;
}

static guint follow(const char *output, int64_t now_ms) {
    answers_follow(&answers, output, strlen(output), false, now_ms);
    return take();
}

Test(answers, a_reader_gets_those_that_end_while_it_is_there) {
    answers_renew(&answers, false, 0);
    answers_follow(&answers, WHERE "\033[", 6, true, 0);
    cr_assert_eq(take(), 0);
    cr_assert_eq(follow("6n", 0), 1);
}

Test(answers, run_out_by_number_and_by_time) {
    guint given = 0;
    answers_renew(&answers, false, 0);
    for (int i = 0; i < 2 * ANSWERS_MAX; i++)
        given += follow(WHERE, 0);
    cr_assert_eq(given, ANSWERS_MAX);
    answers_renew(&answers, true, 0);
    cr_assert_eq(follow(WHERE, LAPSE_MS - 1), 1);
    cr_assert_eq(follow(WHERE, LAPSE_MS), 0);
}

Test(answers, a_look_answers_only_a_program_that_still_waits) {
    cr_assert_eq(follow(WHERE, 0), 0);
    answers_renew(&answers, false, 0);
    cr_assert_eq(take(), 1);

    follow(WHERE, LAPSE_MS);
    follow("gave up", LAPSE_MS);
    answers_renew(&answers, false, 0);
    cr_assert_eq(take(), 0);

    follow(WHERE, LAPSE_MS);
    answers_renew(&answers, true, 0);
    cr_assert_eq(take(), 0);
}

Test(answers, only_so_many_wait) {
    g_autoptr(GString) flood = g_string_new(NULL);
    while (flood->len < 100000)
        g_string_append(flood, WHERE);
    answers_renew(&answers, false, 0);
    cr_assert_eq(follow(flood->str, 0), QUESTIONS_MAX);
}
