#include "miosafs/core/vt/keys.h"

#include <errno.h>

/* One more than their sum is the modifier parameter of an xterm key sequence. */
enum {
    SHIFT = 1,
    META = 2,
    CONTROL = 4
};

/* Keys that send fixed text. */
static const struct text_key {
    const char *name, *text;
} text_keys[] = {
    {"Enter", "\r"},    {"Tab", "\t"},      {"Space", " "},
    {"Escape", "\033"}, {"BSpace", "\177"}, {"BTab", "\033[Z"},
};

/* Keys that send `ESC plain`, or `ESC [ number ; modifiers final`. */
static const struct function_key {
    const char *name, *plain;
    int number;
    char final;
} function_keys[] = {
    {"Up", "[A", 1, 'A'},      {"Down", "[B", 1, 'B'},    {"Right", "[C", 1, 'C'},
    {"Left", "[D", 1, 'D'},    {"Home", "[1~", 1, 'H'},   {"End", "[4~", 1, 'F'},
    {"IC", "[2~", 2, '~'},     {"Insert", "[2~", 2, '~'}, {"DC", "[3~", 3, '~'},
    {"Delete", "[3~", 3, '~'}, {"PPage", "[5~", 5, '~'},  {"PageUp", "[5~", 5, '~'},
    {"PgUp", "[5~", 5, '~'},   {"NPage", "[6~", 6, '~'},  {"PageDown", "[6~", 6, '~'},
    {"PgDn", "[6~", 6, '~'},   {"F1", "OP", 1, 'P'},      {"F2", "OQ", 1, 'Q'},
    {"F3", "OR", 1, 'R'},      {"F4", "OS", 1, 'S'},      {"F5", "[15~", 15, '~'},
    {"F6", "[17~", 17, '~'},   {"F7", "[18~", 18, '~'},   {"F8", "[19~", 19, '~'},
    {"F9", "[20~", 20, '~'},   {"F10", "[21~", 21, '~'},  {"F11", "[23~", 23, '~'},
    {"F12", "[24~", 24, '~'},
};

/* What keyboards, browsers and other tools call the keys above. */
static const struct key_alias {
    const char *spelling, *name;
} aliases[] = {
    {"Esc", "Escape"},         {"Return", "Enter"},     {"Ret", "Enter"},
    {"CR", "Enter"},           {"Backspace", "BSpace"}, {"BS", "BSpace"},
    {"BackTab", "BTab"},       {"Spacebar", "Space"},   {"SPC", "Space"},
    {"Del", "Delete"},         {"Ins", "Insert"},       {"PgDown", "PageDown"},
    {"ArrowUp", "Up"},         {"ArrowDown", "Down"},   {"ArrowLeft", "Left"},
    {"ArrowRight", "Right"},   {"UpArrow", "Up"},       {"DownArrow", "Down"},
    {"LeftArrow", "Left"},     {"RightArrow", "Right"}, {"Page_Up", "PageUp"},
    {"Page_Down", "PageDown"},
};

static const struct modifier {
    const char *name;
    int bit;
} known_modifiers[] = {
    {"C", CONTROL}, {"Ctrl", CONTROL}, {"Ctl", CONTROL}, {"Control", CONTROL}, {"M", META},
    {"Meta", META}, {"Alt", META},     {"Option", META}, {"S", SHIFT},         {"Shift", SHIFT},
};

/* The one that `name` begins with, if a - or a + and a key follow it. */
static const struct modifier *modifier_at(const char *name) {
    size_t length = strcspn(name, "-+");
    for (size_t i = 0; name[length] && name[length + 1] && i < G_N_ELEMENTS(known_modifiers); i++) {
        const char *known = known_modifiers[i].name;
        if (strlen(known) == length && g_ascii_strncasecmp(name, known, length) == 0)
            return &known_modifiers[i];
    }
    return NULL;
}

static const char *skip_modifiers(const char *name, int *modifiers) {
    if (name[0] == '^' && name[1]) {
        *modifiers |= CONTROL;
        name++;
    }
    for (const struct modifier *found; (found = modifier_at(name)); name += strlen(found->name) + 1)
        *modifiers |= found->bit;
    return name;
}

static const char *usual_name(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (g_ascii_strcasecmp(name, aliases[i].spelling) == 0)
            return aliases[i].name;
    }
    return name;
}

static void append_function_key(const struct function_key *key, int modifiers,
                                bool application_cursor, GString *out) {
    bool is_arrow = key->final >= 'A' && key->final <= 'D';
    if (modifiers)
        g_string_append_printf(out, "\033[%d;%d%c", key->number, modifiers + 1, key->final);
    else if (is_arrow && application_cursor)
        g_string_append_printf(out, "\033O%c", key->final);
    else
        g_string_append_printf(out, "\033%s", key->plain);
}

/* The byte for Ctrl and `character`, or -1. */
static int control_code(char character) {
    switch (character) {
    case ' ':
    case '2':
        return 0;
    case '6':
        return 0x1e;
    case '-':
    case '/':
        return 0x1f;
    case '?':
        return 0x7f;
    default:
        character = g_ascii_toupper(character);
        return character >= '@' && character <= '_' ? character - '@' : -1;
    }
}

static bool append_text_key(const char *text, int modifiers, GString *out) {
    if (modifiers & META)
        g_string_append_c(out, '\033');
    if (modifiers & CONTROL) {
        int code = control_code(text[0]);
        g_string_append_c(out, (char)code);
        return code >= 0;
    }
    if (!(modifiers & SHIFT))
        g_string_append(out, text);
    else if (text[0] == '\t')
        g_string_append(out, "\033[Z");
    else if (g_ascii_isalpha(text[0]))
        g_string_append_c(out, g_ascii_toupper(text[0]));
    else
        return false;
    return true;
}

static bool append_key(const char *name, bool application_cursor, GString *out) {
    int modifiers = 0;
    name = usual_name(skip_modifiers(name, &modifiers));
    for (size_t i = 0; i < G_N_ELEMENTS(function_keys); i++) {
        if (g_ascii_strcasecmp(name, function_keys[i].name) == 0) {
            append_function_key(&function_keys[i], modifiers, application_cursor, out);
            return true;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(text_keys); i++) {
        if (g_ascii_strcasecmp(name, text_keys[i].name) == 0)
            return append_text_key(text_keys[i].text, modifiers, out);
    }
    return g_utf8_validate(name, -1, NULL) && g_utf8_strlen(name, -1) == 1 &&
           append_text_key(name, modifiers, out);
}

bool keys_encode(char *const *names, bool application_cursor, GByteArray *out,
                 struct fault *fault) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (; *names; names++) {
        if (!append_key(*names, application_cursor, bytes))
            return fault_set(fault, EINVAL,
                             "use one character or a name such as Enter, Esc, Tab, Backspace, Up, "
                             "PageDown, F1, Ctrl+C or Alt+x; write text to data",
                             "\"%.40s\" is not a key that a terminal can send", *names);
    }
    g_byte_array_append(out, (const guint8 *)bytes->str, (guint)bytes->len);
    return true;
}
