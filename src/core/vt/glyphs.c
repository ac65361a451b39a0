#include "miosafs/core/vt/glyphs.h"

#include <libtsm.h>
#include <stdbool.h>

#define COMBINATION_LIMIT 0x4000
#define CELL_BYTE_LIMIT 32
#define NARROW_BASE 0x100000 /* private use */
#define WIDE_BASE 0x38000    /* reserved for ideographs, so two columns wide */
#define LATIN1_BASE (NARROW_BASE + COMBINATION_LIMIT)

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

/* The gaps that GLib may still have in the two blocks where new emoji go are wide too. */
static unsigned width_of(gunichar character) {
    return 1U + (g_unichar_iswide(character) || is_within(character, 0x1fa70, 0x90) ||
                 is_within(character, 0x1f6d5, 11));
}

static gunichar stand_in(struct glyphs *glyphs, const GString *text, unsigned width,
                         gunichar otherwise) {
    gpointer number;
    if (!g_hash_table_lookup_extended(glyphs->numbers, text->str, NULL, &number)) {
        if (text->len > CELL_BYTE_LIMIT || glyphs->texts->len == COMBINATION_LIMIT)
            return otherwise;
        char *kept = g_strdup(text->str);
        number = GUINT_TO_POINTER(glyphs->texts->len);
        g_ptr_array_add(glyphs->texts, kept);
        g_hash_table_insert(glyphs->numbers, kept, number);
    }
    return (width == 2 ? WIDE_BASE : NARROW_BASE) + GPOINTER_TO_UINT(number);
}

gunichar glyphs_code_of(struct glyphs *glyphs, gunichar character) {
    if (is_combination(character) || is_within(character, LATIN1_BASE, 0x100))
        return TSM_UCS4_REPLACEMENT;
    if (is_within(character, 0xa0, 0x60))
        return LATIN1_BASE + character;
    unsigned width = width_of(character);
    if (width == tsm_ucs4_get_width(character))
        return character;
    g_autoptr(GString) text = g_string_append_unichar(g_string_new(NULL), character);
    return stand_in(glyphs, text, width, TSM_UCS4_REPLACEMENT);
}

gunichar glyphs_combine(struct glyphs *glyphs, gunichar code, gunichar mark) {
    g_autoptr(GString) text = g_string_new(NULL);
    glyphs_append(glyphs, code, text);
    g_string_append_unichar(text, mark);
    return stand_in(glyphs, text, tsm_ucs4_get_width(code), code);
}

void glyphs_append(const struct glyphs *glyphs, gunichar code, GString *out) {
    if (is_combination(code))
        g_string_append(out, glyphs->texts->pdata[code % COMBINATION_LIMIT]);
    else
        g_string_append_unichar(out,
                                is_within(code, LATIN1_BASE, 0x100) ? code - LATIN1_BASE : code);
}
