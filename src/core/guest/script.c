#include "miosafs/core/guest/script.h"

#include "miosafs/base/text.h"

#include <string.h>

GString *script_clean(GBytes *script) {
    size_t size;
    const char *bytes = g_bytes_get_data(script, &size);
    size_t start = size >= 3 && memcmp(bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    const char *newline = memchr(bytes, '\n', size);
    bool has_crlf = newline && newline > bytes && newline[-1] == '\r';
    GString *clean = g_string_sized_new(size);
    for (size_t i = start; i < size; i++) {
        if (!has_crlf || bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            g_string_append_c(clean, bytes[i]);
    }
    return clean->len > 0 ? clean : g_string_append_c(clean, '\n');
}

char **script_interpreter(const char *script) {
    g_autofree char *line = g_strndup(script, strcspn(script, "\n"));
    char *program = g_str_has_prefix(line, "#!") ? g_strstrip(line + 2) : NULL;
    if (!program || !*program)
        return g_strsplit("/bin/sh", " ", 1);
    char **words = g_strsplit_set(program, " \t", 2);
    if (words[1])
        g_strchug(words[1]);
    return words;
}
