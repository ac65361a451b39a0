#include "miosafs/local/framing.h"

#include "miosafs/local/limits.h"

#include <string.h>

static void free_string(void *string) {
    g_string_free(string, TRUE);
}

/* Not g_uri_parse_params, which takes only UTF-8. */
static bool add_arguments(GHashTable *arguments, char *query) {
    for (char *value; (value = strsep(&query, "&"));) {
        g_strdelimit(value, "+", ' ');
        const char *name = strsep(&value, "=");
        g_autoptr(GBytes) bytes = g_uri_unescape_bytes(value ? value : "", -1, NULL, NULL);
        if (!bytes)
            return false;
        gsize length;
        const char *data = g_bytes_get_data(bytes, &length);
        g_hash_table_insert(arguments, g_strdup(name), g_string_new_len(data, (gssize)length));
    }
    return true;
}

bool request_line_parse(const char *text, size_t length, struct request_line *line,
                        struct refusal *refusal) {
    *line = (struct request_line){
        .arguments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string)};
    if (length > MAX_HEADER_BYTES)
        return refuse(refusal, 414, "URL_TOO_LONG", "a request line has at most %d bytes",
                      MAX_HEADER_BYTES);
    g_autofree char *copy = g_strndup(text, length);
    char *version = copy;
    line->method = g_strdup(strsep(&version, " "));
    char *query = strsep(&version, " ");
    line->path = g_uri_unescape_string(strsep(&query, "?"), NULL);
    line->keeps_alive = g_strcmp0(version, "HTTP/1.1") == 0;
    if ((!line->keeps_alive && g_strcmp0(version, "HTTP/1.0") != 0) || !line->path ||
        !add_arguments(line->arguments, query))
        return refuse(refusal, 400, "INVALID_REQUEST",
                      "the request must be HTTP/1.1, with a percent-encoded URL");
    return true;
}

void request_line_clear(struct request_line *line) {
    g_clear_pointer(&line->method, g_free);
    g_clear_pointer(&line->path, g_free);
    g_clear_pointer(&line->arguments, g_hash_table_unref);
}

struct framing framing_of_length(uint64_t length) {
    return (struct framing){.state = length ? FRAMING_DATA : FRAMING_COMPLETE, .left = length};
}

struct framing framing_of_chunks(void) {
    return (struct framing){.state = FRAMING_CHUNK_SIZE, .chunked = true};
}

static enum framing_state state_after_line(struct framing *framing) {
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

static void take_line_byte(struct framing *framing, char byte) {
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

size_t framing_feed(struct framing *framing, const char *bytes, size_t length, GString *content) {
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
