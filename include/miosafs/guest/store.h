/* The part of a job's output that the holder still has: the latest in memory, the rest on disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Set `file` to -1 and zero the rest. The file has the bytes from `first` to `start`, and the ring
 * those from `start` to `end`.
 *
 * Invariants: the three offsets are in order, and with no file the first two are equal.
 */
struct output_store {
    uint64_t first, start, end;
    uint8_t *ring; /* a byte lies at its offset, modulo `capacity` */
    size_t capacity;
    int file;
    uint64_t first_at; /* in the file */
};

void output_store_finish(struct output_store *store);
void output_store_append(struct output_store *store, const void *bytes, size_t size);

/* Up to `size` bytes, and at least one unless the disk fails. */
size_t output_store_read(const struct output_store *store, uint64_t offset, void *out, size_t size);

/* Forgets the file and what lies before `offset`, unless the file has more than that. */
void output_store_trim(struct output_store *store, uint64_t offset);

void output_store_drop_file(struct output_store *store);

/* Moves the whole ring to the file, so that this ends with a record; or none. False sets errno. */
bool output_store_spill(struct output_store *store);

/* Whether someone has cut the file short. */
bool output_store_is_damaged(const struct output_store *store);

/* Copies all to another file, from `at` on; false sets errno. The second then takes that file. */
bool output_store_copy(const struct output_store *store, int file, uint64_t at);
void output_store_take_copy(struct output_store *store, int file, uint64_t at);
