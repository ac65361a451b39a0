/* What `attach` follows: the modes in a terminal's output, and Ctrl-] in its input. */
#include "fuzz.h"
#include "miosafs/core/vt/leave_key.h"
#include "miosafs/core/vt/modes.h"

static GString *text_of(const struct modes *modes,
                        void (*append)(const struct modes *, GString *)) {
    GString *text = g_string_new(NULL);
    append(modes, text);
    g_assert_cmpuint(text->len, <, MODES_TEXT_MAX);
    return text;
}

static void assert_setting(const struct modes *modes, const char *expected) {
    g_autoptr(GString) setting = text_of(modes, modes_append_setting);
    g_assert_cmpstr(setting->str, ==, expected);
}

void fuzz_modes(const char *bytes, size_t size) {
    struct modes whole = {0}, in_pieces = {0}, restored = {0};
    modes_follow(&whole, bytes, size);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = pick_piece(size - at);
        modes_follow(&in_pieces, bytes + at, piece);
    }
    g_autoptr(GString) setting = text_of(&whole, modes_append_setting);
    assert_setting(&in_pieces, setting->str);
    modes_follow(&restored, setting->str, setting->len);
    assert_setting(&restored, setting->str);

    g_autoptr(GString) undoing = text_of(&whole, modes_append_undoing);
    modes_follow(&whole, undoing->str, undoing->len);
    assert_setting(&whole, "");
}

/* Where the key begins, or `size`. */
static size_t find_key(const char *bytes, size_t size, bool in_pieces) {
    struct leave_finder finder = {.byte = 0x1d};
    for (size_t at = 0, piece, excess; at < size; at += piece) {
        piece = in_pieces ? pick_piece(size - at) : size;
        if (leave_key_find(&finder, bytes + at, piece, &excess))
            return at + piece - excess;
    }
    return size;
}

void fuzz_leave_key(const char *bytes, size_t size) {
    size_t start = find_key(bytes, size, false);
    g_assert_cmpuint(find_key(bytes, size, true), ==, start);
    g_assert_true(start == size || bytes[start] == '\035' || bytes[start] == '\033');
}
