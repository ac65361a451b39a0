#include "miosafs/fs/ctl_syntax.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <string.h>

static char **words_of(const char *line) {
    /* On any line, as `cat a b` leaves one in the middle. */
    while (g_str_has_prefix(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    g_auto(GStrv) pieces = g_strsplit_set(line, " \t", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **piece = pieces; *piece; piece++) {
        if (**piece)
            g_strv_builder_add(words, *piece);
    }
    return g_strv_builder_end(words);
}

GPtrArray *ctl_split(const char *bytes, size_t size, struct fault *fault) {
    if (size > CTL_WRITE_MAX) {
        fault_set(fault, EINVAL, "write fewer lines at a time",
                  "one write to ctl has at most %d bytes", CTL_WRITE_MAX);
        return NULL;
    }
    if (size > 0 && !g_utf8_validate_len(bytes, size, NULL)) {
        fault_set(fault, EINVAL, "save it as UTF-8", "the text is in UTF-16 or another encoding");
        return NULL;
    }
    g_autofree char *text = g_strndup(size > 0 ? bytes : "", size);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    GPtrArray *split = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = words_of(*line);
        if (words[0] && words[0][0] != '#')
            g_ptr_array_add(split, g_steal_pointer(&words));
    }
    return split;
}
