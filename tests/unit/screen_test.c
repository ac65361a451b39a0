#include "miosafs/core/vt/screen.h"

#include <criterion/criterion.h>
#include <errno.h>

static struct fault fault;
static struct screen screen;

static char *text_of(GBytes *bytes) {
    cr_assert_not_null(bytes, "%s", fault.cause);
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    cr_assert(g_utf8_validate_len(data, size, NULL) && !memchr(data, '\033', size));
    char *text = g_strndup(data, size);
    g_bytes_unref(bytes);
    return text;
}

static void expect_resized(const char *output, const struct size_change *sizes, size_t count,
                           const char *expected) {
    g_autoptr(GBytes) bytes = g_bytes_new(output, strlen(output));
    screen_reset(&screen, 0);
    g_autofree char *text =
        text_of(screen_answer(&screen, bytes, sizes, count, NULL, NULL, &fault));
    cr_assert_str_eq(text, expected, "got:\n%s\nexpected:\n%s", text, expected);

    /* Reading it after every byte, or 1,000 times in a flood, changes nothing. */
    screen_reset(&screen, 0);
    for (size_t end = 0, size = strlen(output); count == 1 && end < size;) {
        end = MIN(end + 1 + size / 1000, size);
        g_autoptr(GBytes) more = g_bytes_new(output + screen.position, end - screen.position);
        g_autofree char *so_far =
            text_of(screen_answer(&screen, more, sizes, 1, NULL, NULL, &fault));
        cr_assert(output[end] || g_str_equal(so_far, expected), "got:\n%s", so_far);
    }
}

static void expect_screen(const char *output, const char *expected) {
    expect_resized(output, &(struct size_change){0, {10, 3}}, 1, expected);
}

static void expect_transcript(const char *output, const char *expected) {
    g_autoptr(GBytes) bytes = g_bytes_new(output, strlen(output));
    g_autofree char *text =
        text_of(transcript_render_after(bytes, 0, (struct terminal_size){20, 256}, &fault));
    cr_assert_str_eq(text, expected, "got:\n%.300s\nexpected:\n%.300s", text, expected);
}

static GBytes *repeated(const char *piece, size_t size) {
    GString *text = g_string_new(NULL);
    while (text->len < size)
        g_string_append(text, piece);
    return g_string_free_to_bytes(text);
}

Test(screen, has_one_trimmed_line_per_row) {
    expect_screen("", "\n\n\n");
    expect_screen("1\r\n2  \r\n3\r\n\033[1m4\033[m\tx", "2\n3\n4       x\n");
    expect_screen("0123456789ab\033[3;4Hc", "0123456789\nab\n   c\n");
}

Test(screen, a_flood_leaves_its_last_lines) {
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int i = 1; i <= 150000; i++) {
        g_string_append_printf(output, i % 40000 ? "%d \r\n" : "\033[m%d\r\n", i);
        g_string_append_printf(lines, "%d\n", i);
    }
    expect_screen(output->str, "149999\n150000\n\n");
    expect_transcript(output->str, lines->str);
}

Test(screen, shows_the_screen_in_use) {
    expect_screen("shell\033[?1049h\033[Heditor", "editor\n\n\n");
    expect_screen("shell\033[?1049h\033[Heditor\033[?1049l!", "shell!\n\n\n");
    expect_screen("\033[?1049heditor\033cnew\033[?1049hx\033[?1049l", "new\n\n\n");
}

Test(screen, keeps_text_that_libtsm_would_lose) {
    expect_screen("e\u0301 \033[1mน\033[m\u0e49\u0e33 か\u3099!",
                  "e\u0301 น\u0e49\u0e33 か\u3099!\n\n\n");
    expect_screen("\033)0é\016q\017ü", "é─ü\n\n\n");
    expect_screen("\016shifted", "shifted\n\n\n");
    expect_screen("0123456789\033[K\ta", "0123456789\na\n\n");
    expect_screen("012345678日本", "012345678\n日本\n\n");
    expect_screen("日本\rx\033[Cy", "x y\n\n\n");
}

/* tests/mount/cases/sequences.sh has those on which tmux 3.3 agrees with xterm. */
Test(screen, moves_and_repeats_as_xterm_does) {
    expect_screen("a\033[3ab", "a   b\n\n\n");
    expect_screen("a\033[2eb", "a\n\n b\n");
    expect_screen("a\033[Ib", "a       b\n\n\n");
    expect_screen("ab\033[11bc", "abbbbbbbbb\nbbbc\n\n");
    expect_screen("日\033[2b e\u0301\033[b", "日日日 e\u0301e\u0301\n\n\n");
    expect_screen("\033(0q\033[2b", "───\n\n\n");
    expect_screen("a\033[C\u0301\033[3bb", "a b\n\n\n");
}

Test(screen, a_question_changes_nothing) {
    expect_screen("a\033[?1049h\r\nb\033[?1;1S\033[?2026$p\033[>1p\033[?u\033[>1u\033[!pc",
                  "\nbc\n\n");
}

Test(screen, new_characters_have_their_width) {
    static const char *const wide[] = {"\U0001F600", "\U0001FAE0", "\U0001FAE9",
                                       "\u231A",     "\U00031350", "\U0001FAE0\uFE0F"};
    for (size_t i = 0; i < G_N_ELEMENTS(wide); i++) {
        g_autofree char *output = g_strdup_printf("%sx\033[4Gy\033[10G%s", wide[i], wide[i]);
        g_autofree char *expected = g_strdup_printf("%sxy\n%s\n\n", wide[i], wide[i]);
        expect_screen(output, expected);
    }
    expect_screen("a\u1AB0\033[2Gb", "a\u1AB0b\n\n\n");
}

Test(screen, skips_titles_and_broken_characters) {
    expect_screen("\x97\xa5\033ktitle\033\\a\033]0;é日\007b\xff\xe6\x97", "ab\n\n\n");
}

Test(screen, follows_resizes) {
    struct size_change shorter[] = {{0, {10, 5}}, {4, {4, 3}}};
    expect_resized("a\r\nb12345", shorter, 2, "a\nb123\n45\n");
    struct size_change last[] = {{0, {10, 3}}, {7, {10, 4}}, {7, {10, 2}}};
    expect_resized("a\r\nb\r\nc", last, 3, "b\nc\n");
}

Test(screen, a_stray_byte_holds_back_no_text_and_a_mark_may_come_late) {
    expect_screen("a\xf0$ ", "a$\n\n\n");
    expect_screen("e\u0301", "e\u0301\n\n\n");
}

Test(screen, survives_random_bytes_and_resizes) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    GString *noise = g_string_new(NULL);
    while (noise->len < 100000)
        g_string_append_c(noise, (char)g_rand_int(random));
    g_autoptr(GBytes) output = g_string_free_to_bytes(noise);
    struct size_change sizes[] = {{0, {2, 2}}, {30000, {1000, 1000}}, {60000, {2, 7}}};
    g_autofree char *text = text_of(screen_answer(&screen, output, sizes, 3, NULL, NULL, &fault));
    g_auto(GStrv) rows = g_strsplit(text, "\n", -1);
    cr_assert_eq(g_strv_length(rows), 7 + 1);
    g_free(text_of(transcript_render_after(output, 0, (struct terminal_size){2, 256}, &fault)));
}

Test(screen, a_cell_takes_only_so_many_marks) {
    g_autoptr(GString) output = g_string_new("a");
    for (int i = 0; i < 100000; i++)
        g_string_append(output, "\u0301");
    g_autofree char *expected = g_strdup_printf("%.31s\n\n\n", output->str);
    expect_screen(output->str, expected);
}

Test(screen, gives_up_on_output_that_takes_too_long) {
    g_autoptr(GBytes) output = repeated("\033[2J", 1 << 20);
    cr_assert_null(screen_answer(&screen, output, &(struct size_change){0, {1000, 1000}}, 1, NULL,
                                 NULL, &fault));
    cr_assert_eq(fault.code, ETIMEDOUT);
}

Test(transcript, applies_overwrites_and_keeps_the_prompt) {
    expect_transcript("", "");
    expect_transcript("lx\b \bs\r\n\033[32ma\033[m\r\n\r\n$ ", "ls\na\n\n$ ");
    expect_transcript("01234567890123456789\tx\r\n", "01234567890123456789 x\n");
    expect_transcript("10% \r20% \rdone\r\n", "done\n");
    expect_transcript("\r\na 1\r\nb 1\r\n\033[2Aa 2\r\nb 2\r\n", "\na 2\nb 2\n");
}

Test(transcript, loses_no_line_and_breaks_none) {
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int i = 0; i < 3000; i++) {
        g_autofree char *line = g_strdup_printf("%*d日本", i == 1500 ? 9000 : i % 70, i);
        g_string_append_printf(output, "%s\r\n", line);
        g_string_append_printf(expected, "%s\n", line);
    }
    expect_transcript(output->str, expected->str);
}

static void expect_after(const char *lead, const char *output, const char *expected) {
    g_autofree char *all = g_strconcat(lead, output, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new(all, strlen(all));
    g_autofree char *text = text_of(
        transcript_render_after(bytes, strlen(lead), (struct terminal_size){20, 4}, &fault));
    cr_assert_str_eq(text, expected, "got:\n%s\nexpected:\n%s", text, expected);
}

/* As bash 5.2 echoes them, in the C and in a UTF-8 locale. */
Test(transcript, reads_the_echo_of_a_wrapped_command) {
    static const char prompt[] = "earlier\r\n\033[1mprompt\033[m$ ";
    expect_after(prompt, ": abcdefghijk\rklmnopqrstuvwxyz01234\r456789\r\n",
                 ": abcdefghijklmnopqrstuvwxyz0123456789\n");
    expect_after(prompt, ": abcdefghij \rklmnopqrstuvwxyz0123 \r456789\r\n",
                 ": abcdefghijklmnopqrstuvwxyz0123456789\n");
    expect_after(prompt, ": abcdefghij \r\033Mprompt$ : abcdefghi\033[Kj\r\nx", ": abcdefghij\nx");
    expect_after(prompt, ": abcdefghi \033[K日本\r\n", ": abcdefghi日本\n");
    expect_after(prompt, ": abcdefghijk\rklm\033M\rprompt$ #\r\n\r\r\nx", "# abcdefghijklm\nx");
    expect_transcript("\r\nprompt$ : abcdefghij \r\033Mprompt$ : abcdefghi\033[Kj\r\nx",
                      "\nprompt$ : abcdefghij\nx");
}

Test(transcript, shows_what_came_before_only_if_it_is_drawn_over) {
    expect_after("$ ", "", "");
    expect_after("$ ", "\r\n$ ", "\n$ ");
    expect_after("$ ", " ls", " ls");
    expect_after("got 10%", "\rgot 20%", "got 20%");
    expect_after("\033[Hone\033[2Htwo", "three", "three");
    expect_after("\033[3", "1mred", "red");
}

Test(transcript, a_redrawn_row_may_stop_wrapping) {
    expect_transcript("01234567890123456789ab\r\n\033[2Aone\033[K\r\ntwo\r\n", "one\ntwo\n");
}

Test(transcript, numbers_rows_as_the_real_screen_does) {
    expect_after("", "1\r\n2\r\n3\r\n4\r\n5\r\n6\033[3;3Hx\033[4dy", "1\n2\n3\n4\n5 x\n6  y");
    expect_after("", "1\r\n2\033[2S\r3\033[?1049l\033[?6l!", "1\n2\n\n3!");
}

Test(transcript, follows_moves_and_repeats_however_long_it_gets) {
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int i = 0; i < 1000; i++) {
        g_string_append_printf(output, "%d=\033[29b\033[3E", i);
        g_string_append_printf(expected, "%d==============================\n\n\n", i);
    }
    expect_transcript(output->str, expected->str);
}

Test(transcript, keeps_what_was_cleared_or_left_a_region) {
    expect_transcript("one\r\n\033[H\033[J\033[3Jtwo\r\n", "one\ntwo\n");
    expect_transcript("\033[1;2ra\r\nb\r\nc\r\n\0337\033[2;0fProgress\0338d\r\n", "a\nb\nc\nd\n");
}

Test(transcript, shows_a_full_screen_program_only_while_it_runs) {
    expect_transcript("vi\r\n\033[?1049h\033[Htext\r\n~\033[H", "vi\ntext\n~\n");
    expect_transcript("vi\r\n\033[?1049h\033[Htext\033[?1049l$ ", "vi\n$ ");
}

Test(transcript, refuses_to_grow_without_bound) {
    g_autoptr(GBytes) output = repeated("\033[999Cx\r\n", 1 << 20);
    cr_assert_null(transcript_render_after(output, 0, (struct terminal_size){1000, 256}, &fault));
    cr_assert(fault.code == EFBIG || fault.code == ETIMEDOUT); /* whichever limit comes first */
}
