#include "miosafs/core/session/scrollback.h"

#include <assert.h>
#include <string.h>

#define SMALLEST_RING 256
/* Room for what arrives before a pause takes effect, so that a full ring need not double. */
#define SLACK (64 * 1024)

void scrollback_finish(struct scrollback *scrollback) {
    g_free(scrollback->ring);
}

static size_t held(const struct scrollback *scrollback) {
    return scrollback->end - scrollback->start;
}

static size_t index_of(const struct scrollback *scrollback, uint64_t position) {
    return (scrollback->head + (position - scrollback->start)) % scrollback->capacity;
}

static void copy_out(const struct scrollback *scrollback, uint64_t from, size_t size, char *out) {
    if (size == 0)
        return;
    size_t index = index_of(scrollback, from);
    size_t first = MIN(size, scrollback->capacity - index);
    memcpy(out, scrollback->ring + index, first);
    memcpy(out + first, scrollback->ring, size - first);
}

static void set_capacity(struct scrollback *scrollback, size_t capacity) {
    char *ring = g_malloc(capacity);
    copy_out(scrollback, scrollback->start, held(scrollback), ring);
    g_free(scrollback->ring);
    scrollback->ring = ring;
    scrollback->capacity = capacity;
    scrollback->head = 0;
}

size_t scrollback_lag(const struct scrollback *scrollback) {
    uint64_t slowest = scrollback->end;
    for (const GList *link = scrollback->readers.head; link; link = link->next)
        slowest = MIN(slowest, ((const struct scrollback_reader *)link->data)->position);
    return scrollback->end - slowest;
}

static void announce_drop(struct scrollback *scrollback, size_t size) {
    if (!scrollback->dropping || size == 0)
        return;
    size_t first = MIN(size, scrollback->capacity - scrollback->head);
    scrollback->dropping(scrollback, scrollback->ring + scrollback->head, first);
    scrollback->dropping(scrollback, scrollback->ring, size - first);
}

static void drop_old_bytes(struct scrollback *scrollback) {
    assert(held(scrollback) <= scrollback->capacity);
    if (held(scrollback) <= scrollback->limit)
        return;
    uint64_t start = scrollback->end - MAX(scrollback->limit, scrollback_lag(scrollback));
    announce_drop(scrollback, start - scrollback->start);
    scrollback->head = index_of(scrollback, start);
    scrollback->dropped += start - MIN(start, MAX(scrollback->start, scrollback->read_to));
    scrollback->start = start;
    size_t usual = scrollback->limit + SLACK;
    if (scrollback->capacity > usual && held(scrollback) <= scrollback->limit)
        set_capacity(scrollback, usual);
}

void scrollback_append(struct scrollback *scrollback, const void *bytes, size_t size) {
    if (size == 0)
        return;
    size_t needed = held(scrollback) + size;
    if (needed > scrollback->capacity) {
        size_t usual = scrollback->limit + SLACK;
        size_t doubled = MAX(MAX(scrollback->capacity * 2, needed), SMALLEST_RING);
        set_capacity(scrollback, needed <= usual ? MIN(doubled, usual) : doubled);
    }
    size_t index = index_of(scrollback, scrollback->end);
    size_t first = MIN(size, scrollback->capacity - index);
    memcpy(scrollback->ring + index, bytes, first);
    memcpy(scrollback->ring, (const char *)bytes + first, size - first);
    scrollback->end += size;
    drop_old_bytes(scrollback);
}

void scrollback_skip(struct scrollback *scrollback, uint64_t size) {
    for (GList *link; (link = g_queue_pop_head_link(&scrollback->readers));)
        ((struct scrollback_reader *)link->data)->has_missed = true;
    announce_drop(scrollback, held(scrollback));
    scrollback->end += size;
    scrollback->dropped += scrollback->end - MAX(scrollback->start, scrollback->read_to);
    scrollback->start = scrollback->end;
}

static GBytes *copy_part(const struct scrollback *scrollback, uint64_t from, size_t size) {
    char *bytes = g_malloc(size);
    copy_out(scrollback, from, size, bytes);
    return g_bytes_new_take(bytes, size);
}

GBytes *scrollback_copy_to(const struct scrollback *scrollback, uint64_t from, uint64_t to) {
    from = MAX(from, scrollback->start);
    return copy_part(scrollback, from, MIN(to, scrollback->end) - from);
}

GBytes *scrollback_copy(const struct scrollback *scrollback, uint64_t from) {
    return scrollback_copy_to(scrollback, from, scrollback->end);
}

void scrollback_attach(struct scrollback *scrollback, struct scrollback_reader *reader) {
    *reader = (struct scrollback_reader){.position = scrollback->start, .link.data = reader};
    g_queue_push_tail_link(&scrollback->readers, &reader->link);
}

void scrollback_detach(struct scrollback *scrollback, struct scrollback_reader *reader) {
    if (!reader->has_missed)
        g_queue_unlink(&scrollback->readers, &reader->link);
    drop_old_bytes(scrollback);
}

GBytes *scrollback_peek(const struct scrollback *scrollback, const struct scrollback_reader *reader,
                        size_t size) {
    size_t index = index_of(scrollback, reader->position);
    size = MIN(size, scrollback->end - reader->position);
    return size <= scrollback->capacity - index ? g_bytes_new_static(scrollback->ring + index, size)
                                                : copy_part(scrollback, reader->position, size);
}

void scrollback_advance(struct scrollback *scrollback, struct scrollback_reader *reader,
                        size_t size) {
    assert(reader->position - scrollback->start + size <= held(scrollback));
    reader->position += size;
    scrollback->read_to = MAX(scrollback->read_to, reader->position);
    drop_old_bytes(scrollback);
}
