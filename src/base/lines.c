#include "miosafs/base/lines.h"

void line_reader_finish(struct line_reader *reader) {
    g_queue_clear_full(&reader->lines, (GDestroyNotify)g_bytes_unref);
}

void line_reader_add(struct line_reader *reader, GBytes *line) {
    if (reader->has_ended)
        return;
    while (reader->lines.length >= reader->limit) {
        g_bytes_unref(g_queue_pop_nth(&reader->lines, reader->taken > 0));
        reader->has_missed = true;
    }
    g_queue_push_tail(&reader->lines, g_bytes_ref(line));
    waitlist_wake(&reader->news, NULL);
}

void line_reader_end(struct line_reader *reader, const struct fault *fault) {
    if (fault && !reader->has_ended)
        reader->ending = *fault;
    reader->has_ended = true;
    waitlist_wake(&reader->news, NULL);
}

GBytes *line_reader_peek(struct line_reader *reader, size_t size) {
    if (reader->has_missed && reader->excuse)
        g_queue_push_nth(&reader->lines, reader->excuse(), reader->taken > 0);
    reader->has_missed = false;
    GByteArray *out = g_byte_array_new();
    size_t skipped = reader->taken;
    for (const GList *link = reader->lines.head; link && out->len < size; link = link->next) {
        size_t length;
        const guint8 *line = g_bytes_get_data(link->data, &length);
        g_byte_array_append(out, line + skipped, (guint)MIN(length - skipped, size - out->len));
        skipped = 0;
    }
    return g_byte_array_free_to_bytes(out);
}

void line_reader_advance(struct line_reader *reader, size_t size) {
    reader->taken += size;
    for (GBytes *first;
         (first = g_queue_peek_head(&reader->lines)) && reader->taken >= g_bytes_get_size(first);) {
        reader->taken -= g_bytes_get_size(first);
        g_bytes_unref(g_queue_pop_head(&reader->lines));
    }
}
