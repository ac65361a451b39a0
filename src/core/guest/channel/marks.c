/* Before its frames, a terminal prints a shell's noise, and among that marks: `<NONCE:WORDS>`. */
#include "program.h"

#include <string.h>

size_t mark_find(const char *nonce, const char *text, size_t size, char **words) {
    g_autofree char *opening = g_strdup_printf("<%s:", nonce);
    const char *mark = memmem(text, size, opening, strlen(opening));
    if (!mark)
        return size - MIN(size, strlen(opening));
    const char *first = mark + strlen(opening);
    size_t left = size - (size_t)(first - text);
    const char *close = memchr(first, '>', MIN(left, MARK_MAX));
    if (!close)
        return (size_t)((left < MARK_MAX ? mark : first) - text);
    *words = g_strndup(first, (size_t)(close - first));
    return (size_t)(close + 1 - text);
}
