#include "miosafs/core/vt/keys.h"

#include <criterion/criterion.h>
#include <errno.h>

static void expect_keys(const char *words, bool application_cursor, const char *expected) {
    g_auto(GStrv) names = g_strsplit(words, " ", -1);
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct fault fault = {0};
    cr_assert(keys_encode(names, application_cursor, out, &fault), "%s", fault.cause);
    cr_assert_eq(out->len, strlen(expected), "%s", words);
    cr_assert_arr_eq(out->data, expected, out->len, "%s", words);
}

/* The bytes are those of tmux 3.3a's send-keys. */
Test(keys, send_what_tmux_sends) {
    expect_keys("Enter Tab BTab Space BSpace Escape enter", false, "\r\t\033[Z \177\033\r");
    expect_keys("Up Home End IC DC PPage", false, "\033[A\033[1~\033[4~\033[2~\033[3~\033[5~");
    expect_keys("F1 F5 F12 S-F1 C-F5", false, "\033OP\033[15~\033[24~\033[1;2P\033[15;5~");
    expect_keys("C-M-Up C-S-Left M-Home M-DC", false, "\033[1;7A\033[1;6D\033[1;3H\033[3;3~");
    expect_keys("C-c c-C ^a C-[ C-6 C-/ C-- C-?", false, "\003\003\001\033\036\037\037\177");
    expect_keys("M-x M-Enter C-M-a M-é", false, "\033x\033\r\033\001\033é");
    expect_keys("q - ^ C é", false, "q-^Cé");
}

Test(keys, the_common_spellings_work) {
    expect_keys("Esc ESC return Backspace Del ins pgdown", false,
                "\033\033\r\177\033[3~\033[2~\033[6~");
    expect_keys("ArrowUp arrowleft Ctrl+ArrowRight", true, "\033OA\033OD\033[1;5C");
    expect_keys("Ctrl+C ctrl-c CONTROL+c ^C Ctrl+] Ctrl+-", false, "\003\003\003\003\035\037");
    expect_keys("Alt+x Alt+X Meta-. Alt++ Ctrl+Alt+a", false, "\033x\033X\033.\033+\033\001");
    expect_keys("Shift+Tab shift+a Ctrl+Shift+Left +", false, "\033[ZA\033[1;6D+");
}

Test(keys, application_mode_changes_only_plain_arrows) {
    expect_keys("Up Left C-Up Home", true, "\033OA\033OD\033[1;5A\033[1~");
}

Test(keys, control_space_is_a_nul) {
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct fault fault;
    cr_assert(keys_encode((char *[]){"C-Space", NULL}, false, out, &fault));
    cr_assert(out->len == 1 && out->data[0] == 0);
}

Test(keys, an_unknown_name_sends_nothing) {
    char *names[] = {"Entr",    "",        "C-",   "X-a",   "F13",  "C-1",   "C-é",
                     "C-Enter", "S-Enter", "\xff", "Ctrl+", "Ctrl", "Cmd+c", "Ct+c"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        struct fault fault;
        cr_assert_not(keys_encode((char *[]){"a", names[i], NULL}, false, out, &fault), "%zu", i);
        cr_assert(fault.code == EINVAL && out->len == 0);
    }
}
