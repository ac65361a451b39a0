#include "miosafs/api/sse.h"

#include "miosafs/base/text.h"

#include <string.h>

void sse_init(struct sse *sse) {
    sse->past_first_line = sse->after_return = false;
    sse->line = g_string_new(NULL);
    sse->name = g_string_new(NULL);
    sse->data = g_string_new(NULL);
}

void sse_finish(struct sse *sse) {
    g_string_free(sse->line, TRUE);
    g_string_free(sse->name, TRUE);
    g_string_free(sse->data, TRUE);
}

static bool append_if_field(const GString *line, const char *prefix, GString *out) {
    if (!g_str_has_prefix(line->str, prefix))
        return false;
    size_t start = strlen(prefix);
    start += line->str[start] == ' ';
    g_string_append_len(out, line->str + start, (gssize)(line->len - start));
    return true;
}

static void take_line(struct sse *sse) {
    GString *line = sse->line;
    if (!sse->past_first_line && g_str_has_prefix(line->str, BYTE_ORDER_MARK))
        g_string_erase(line, 0, strlen(BYTE_ORDER_MARK));
    sse->past_first_line = true;

    if (line->len == 0) {
        if (sse->data->len > 0)
            sse->event(sse->context, sse->name->str, sse->data->str, sse->data->len - 1);
        g_string_truncate(sse->name, 0);
        g_string_truncate(sse->data, 0);
    } else if (append_if_field(line, "data:", sse->data)) {
        g_string_append_c(sse->data, '\n');
    } else if (g_str_has_prefix(line->str, "event:")) {
        append_if_field(line, "event:", g_string_truncate(sse->name, 0));
    }
    g_string_truncate(line, 0);
}

/* A line ends in CR, LF or both. */
bool sse_feed(struct sse *sse, const char *bytes, size_t size) {
    while (size > 0) {
        size_t part = 0;
        while (part < size && bytes[part] != '\n' && bytes[part] != '\r')
            part++;
        if (sse->data->len + sse->line->len + part > SSE_EVENT_MAX)
            return false;
        g_string_append_len(sse->line, bytes, (gssize)part);
        if (part == size)
            break;
        if (bytes[part] == '\r' || !sse->after_return || sse->line->len > 0)
            take_line(sse);
        sse->after_return = bytes[part] == '\r';
        bytes += part + 1;
        size -= part + 1;
    }
    return true;
}
