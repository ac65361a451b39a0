#include "miosafs/local/http/framing.h"

#include <string.h>

static enum http_framing_state state_after_line(struct http_framing *framing) {
    char *line = g_strchomp(framing->line);
    if (framing->state == FRAMING_CHUNK_END)
        return *line ? FRAMING_BROKEN : FRAMING_CHUNK_SIZE;
    if (framing->state == FRAMING_TRAILER)
        return *line ? FRAMING_TRAILER : FRAMING_COMPLETE;
    guint64 size;
    if (!g_ascii_string_to_unsigned(strsep(&line, "; "), 16, 0, G_MAXINT64, &size, NULL))
        return FRAMING_BROKEN;
    framing->left = size;
    return size ? FRAMING_DATA : FRAMING_TRAILER;
}

static void take_line_byte(struct http_framing *framing, char byte) {
    if (byte == '\n') {
        framing->line[framing->line_length] = '\0';
        framing->line_length = 0;
        framing->state = state_after_line(framing);
    } else if (framing->line_length + 1 < sizeof framing->line) {
        framing->line[framing->line_length++] = byte;
    } else {
        framing->state = FRAMING_BROKEN;
    }
}

size_t framing_feed(struct http_framing *framing, const char *bytes, size_t length,
                    GString *content) {
    size_t taken = 0;
    while (taken < length && framing->state < FRAMING_COMPLETE) {
        if (framing->state != FRAMING_DATA) {
            take_line_byte(framing, bytes[taken++]);
            continue;
        }
        size_t part = (size_t)MIN(length - taken, framing->left);
        g_string_append_len(content, bytes + taken, (gssize)part);
        taken += part;
        if ((framing->left -= part) == 0)
            framing->state = framing->chunked ? FRAMING_CHUNK_END : FRAMING_COMPLETE;
    }
    return taken;
}
