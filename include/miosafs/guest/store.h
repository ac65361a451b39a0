/* The part of a job's output that the holder still has: the latest in memory, the rest on disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set `file` to -1 and zero the rest. The ring has the bytes from `start` to `end`. */
struct output_store {
    uint64_t start, end;
    uint8_t *ring; /* a byte lies at its offset, modulo `capacity` */
    size_t capacity;
    int file; /* all before `start`, if it is open */
};

void output_store_finish(struct output_store *store);
void output_store_append(struct output_store *store, const void *bytes, size_t size);

/* The earliest offset that can be read. */
uint64_t output_store_first(const struct output_store *store);

/* Up to `size` bytes, and at least one unless the disk fails. */
size_t output_store_read(const struct output_store *store, uint64_t offset, void *out, size_t size);

/* Forgets what lies before `offset`. */
void output_store_trim(struct output_store *store, uint64_t offset);

/* Moves the ring to the disk. Only for one that was never trimmed. False sets errno. */
bool output_store_spill(struct output_store *store);
