#include "miosafs/core/glyphs.h"

#include <libtsm.h>
#include <stdbool.h>

enum {
    COMBINATION_LIMIT = 0x4000,
    CELL_BYTE_LIMIT = 32,
    NARROW_BASE = 0x100000, /* private use */
    WIDE_BASE = 0x38000,    /* reserved for ideographs, so two columns wide */
    LATIN1_BASE = NARROW_BASE + COMBINATION_LIMIT,
};

static bool is_within(gunichar code, gunichar base, gunichar count) {
    return code >= base && code - base < count;
}

static bool is_combination(gunichar code) {
    return is_within(code, NARROW_BASE, COMBINATION_LIMIT) ||
           is_within(code, WIDE_BASE, COMBINATION_LIMIT);
}

void glyphs_init(struct glyphs *glyphs) {
    glyphs->texts = g_ptr_array_new_with_free_func(g_free);
    glyphs->numbers = g_hash_table_new(g_str_hash, g_str_equal);
}

void glyphs_finish(struct glyphs *glyphs) {
    g_hash_table_unref(glyphs->numbers);
    g_ptr_array_unref(glyphs->texts);
}

gunichar glyphs_code_of(gunichar character) {
    if (is_combination(character) || is_within(character, LATIN1_BASE, 0x100))
        return TSM_UCS4_REPLACEMENT;
    return is_within(character, 0xa0, 0x60) ? LATIN1_BASE + character : character;
}

gunichar glyphs_combine(struct glyphs *glyphs, gunichar code, gunichar mark) {
    g_autoptr(GString) text = g_string_new(NULL);
    glyphs_append(glyphs, code, text);
    g_string_append_unichar(text, mark);

    gpointer number;
    if (!g_hash_table_lookup_extended(glyphs->numbers, text->str, NULL, &number)) {
        if (text->len > CELL_BYTE_LIMIT || glyphs->texts->len == COMBINATION_LIMIT)
            return code;
        char *kept = g_strdup(text->str);
        number = GUINT_TO_POINTER(glyphs->texts->len);
        g_ptr_array_add(glyphs->texts, kept);
        g_hash_table_insert(glyphs->numbers, kept, number);
    }
    gunichar base = tsm_ucs4_get_width(code) == 2 ? WIDE_BASE : NARROW_BASE;
    return base + GPOINTER_TO_UINT(number);
}

void glyphs_append(const struct glyphs *glyphs, gunichar code, GString *out) {
    if (is_combination(code))
        g_string_append(out, glyphs->texts->pdata[code % COMBINATION_LIMIT]);
    else
        g_string_append_unichar(out,
                                is_within(code, LATIN1_BASE, 0x100) ? code - LATIN1_BASE : code);
}
