#include "miosafs/core/vt/leave_key.h"

#include <string.h>

#define OTHER_KEY 27 /* xterm's number for a key with modifiers */
#define PASTE_BEGINS 200
#define PASTE_ENDS 201
#define RELEASE 3

/* One more than their sum is sent. */
enum {
    SHIFT = 1,
    CONTROL = 4,
    LOCKS = 64 | 128,
};

static unsigned modifiers_of(const struct csi *csi) {
    return (MAX(csi->second, 1) - 1) & ~(unsigned)LOCKS;
}

/* The character that gives `byte` with Ctrl. */
static unsigned key_of(char byte) {
    return (unsigned)g_ascii_tolower((char)(byte | 0x40));
}

/* KEY:SHIFTED:BASE ; MODIFIERS:EVENT u. BASE is the key's place, for a layout that is not Latin. */
static bool is_kitty_key(const struct csi *csi, char byte) {
    unsigned key = csi->first > 0x7f && csi_number(csi, 0, 2) ? csi_number(csi, 0, 2) : csi->first;
    return csi_number(csi, 1, 1) != RELEASE &&
           ((modifiers_of(csi) == CONTROL && key == key_of(byte)) ||
            (modifiers_of(csi) == (CONTROL | SHIFT) && csi_number(csi, 0, 1) == key_of(byte)));
}

static bool is_key(const struct csi *csi, char byte) {
    switch (csi->final) {
    case 'u':
        return is_kitty_key(csi, byte);
    case '~': /* modifyOtherKeys: 27 ; MODIFIERS ; CHARACTER */
        return csi->first == OTHER_KEY && (modifiers_of(csi) & ~(unsigned)SHIFT) == CONTROL &&
               csi_number(csi, 2, 0) == key_of(byte);
    case '_': /* win32-input-mode: KEY ; SCAN CODE ; CHARACTER ; IS DOWN */
        return csi_number(csi, 2, 0) == (unsigned)byte && csi_number(csi, 3, 0) == 1;
    default:
        return false;
    }
}

static bool begins_with_key(struct leave_finder *finder, const char *text, size_t size) {
    struct csi csi;
    if (!csi_read(text, size, &csi) || csi.prefix || csi.intermediate)
        return *text == finder->byte && !finder->is_pasting;
    if (csi.final == '~' && (csi.first == PASTE_BEGINS || csi.first == PASTE_ENDS))
        finder->is_pasting = csi.first == PASTE_BEGINS;
    return is_key(&csi, finder->byte) && !finder->is_pasting;
}

bool leave_key_find(struct leave_finder *finder, const char *input, size_t size, size_t *excess) {
    g_autoptr(GString) text =
        g_string_new_len(finder->unfinished, (gssize)finder->unfinished_length);
    g_string_append_len(text, input, (gssize)size);
    for (size_t at = 0; at < text->len; at++) {
        *excess = text->len - at;
        if (begins_with_key(finder, text->str + at, *excess))
            return true;
    }
    finder->unfinished_length = csi_unfinished_length(text->str, text->len);
    memcpy(finder->unfinished, text->str + text->len - finder->unfinished_length,
           finder->unfinished_length);
    return false;
}
