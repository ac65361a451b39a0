/* A stream's recent bytes, with a position for each reader. Memory is taken as bytes arrive. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Set `limit` and zero the rest. It holds the stream's bytes from `start` to `end`: the last
 * `limit`, and more while a reader has yet to read them.
 *
 * Invariants: those bytes fit in the ring, and every reader's position is from `start` to `end`.
 */
struct scrollback {
    size_t limit;
    uint64_t start, end;
    uint64_t read_to; /* the furthest that any reader got */
    uint64_t dropped; /* bytes that left before anyone read them */
    char *ring;
    size_t capacity, head;
    GQueue readers;

    /* Optional: gets each byte, in order, as it leaves. */
    void (*dropping)(struct scrollback *scrollback, const char *bytes, size_t size);
};

struct scrollback_reader {
    uint64_t position;
    bool has_missed; /* bytes, by scrollback_skip; it is then no reader any more */
    GList link;
};

void scrollback_finish(struct scrollback *scrollback);
void scrollback_append(struct scrollback *scrollback, const void *bytes, size_t size);

/* The next `size` bytes are lost. Older ones are dropped too, or they would seem to adjoin. */
void scrollback_skip(struct scrollback *scrollback, uint64_t size);

/* How far the slowest reader is behind. */
size_t scrollback_lag(const struct scrollback *scrollback);

/* From `from`, or from `start` if that is later; to the end, or to `to` if that is sooner. */
GBytes *scrollback_copy(const struct scrollback *scrollback, uint64_t from);
GBytes *scrollback_copy_to(const struct scrollback *scrollback, uint64_t from, uint64_t to);

/* A new reader begins at `start`. */
void scrollback_attach(struct scrollback *scrollback, struct scrollback_reader *reader);
void scrollback_detach(struct scrollback *scrollback, struct scrollback_reader *reader);

/* Up to `size` of the reader's next bytes, and at least one. They last until the next change. */
GBytes *scrollback_peek(const struct scrollback *scrollback, const struct scrollback_reader *reader,
                        size_t size);
void scrollback_advance(struct scrollback *scrollback, struct scrollback_reader *reader,
                        size_t size);
