#include "miosafs/guest/store.h"

#include "miosafs/guest/loop.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_RING 1024
#define COPY_SIZE (32 * 1024)

static void check_store(const struct output_store *store) {
    assert(store->first <= store->start && store->start <= store->end);
    assert(store->end - store->start <= store->capacity);
    assert(store->file >= 0 || store->first == store->start);
    (void)store;
}

void output_store_finish(struct output_store *store) {
    free(store->ring);
    if (store->file >= 0)
        close(store->file);
}

/* How many of the bytes from `offset` on lie in one piece. */
static size_t piece_at(const struct output_store *store, uint64_t offset, const uint8_t **piece) {
    size_t index = (size_t)(offset % store->capacity);
    *piece = store->ring + index;
    return (size_t)MIN(store->end - offset, store->capacity - index);
}

static void put(struct output_store *store, const uint8_t *bytes, size_t size) {
    size_t index = (size_t)(store->end % store->capacity);
    size_t first = MIN(size, store->capacity - index);
    memcpy(store->ring + index, bytes, first);
    memcpy(store->ring, bytes + first, size - first);
    store->end += size;
}

static void fit(struct output_store *store, size_t size) {
    struct output_store old = *store;
    for (store->capacity = SMALLEST_RING; store->capacity < size;)
        store->capacity *= 2;
    store->ring = memory_resize(NULL, store->capacity);
    for (store->end = store->start; store->end < old.end;) {
        const uint8_t *piece;
        size_t count = piece_at(&old, store->end, &piece);
        put(store, piece, count);
    }
    free(old.ring);
}

void output_store_append(struct output_store *store, const void *bytes, size_t size) {
    size_t needed = (size_t)(store->end - store->start) + size;
    if (needed > store->capacity || !store->ring)
        fit(store, needed);
    put(store, bytes, size);
    check_store(store);
}

static uint64_t place_of(const struct output_store *store, uint64_t offset) {
    return store->first_at + offset - store->first;
}

size_t output_store_read(const struct output_store *store, uint64_t offset, void *out,
                         size_t size) {
    assert(store->first <= offset && offset < store->end);
    if (offset < store->start) {
        size = (size_t)MIN(size, store->start - offset);
        ssize_t count = pread(store->file, out, size, (off_t)place_of(store, offset));
        return count > 0 ? (size_t)count : 0;
    }
    const uint8_t *piece;
    size_t there = piece_at(store, offset, &piece);
    memcpy(out, piece, MIN(size, there));
    return MIN(size, there);
}

void output_store_drop_file(struct output_store *store) {
    if (store->file >= 0)
        close(store->file);
    store->file = -1;
    store->first = store->start;
}

void output_store_trim(struct output_store *store, uint64_t offset) {
    if (offset <= store->start)
        return;
    output_store_drop_file(store);
    store->first = store->start = MIN(offset, store->end);
    /* A busy job's ring swings by a window, which must not cost a copy each time. */
    size_t needed = (size_t)(store->end - store->start);
    if (store->capacity > 4 * needed + 4 * 1024 * 1024)
        fit(store, needed);
    check_store(store);
}

bool output_store_spill(struct output_store *store) {
    for (uint64_t offset = store->start; offset < store->end;) {
        const uint8_t *piece;
        size_t size = piece_at(store, offset, &piece);
        if (!write_whole(store->file, piece, size, place_of(store, offset)))
            return false;
        offset += size;
    }
    store->start = store->end;
    return true;
}

bool output_store_is_damaged(const struct output_store *store) {
    struct stat status;
    return store->file >= 0 && fstat(store->file, &status) == 0 &&
           (uint64_t)status.st_size < place_of(store, store->start);
}

bool output_store_copy(const struct output_store *store, int file, uint64_t at) {
    uint8_t bytes[COPY_SIZE];
    for (uint64_t offset = store->first; offset < store->end;) {
        errno = EIO;
        size_t size = output_store_read(store, offset, bytes, sizeof bytes);
        if (size == 0 || !write_whole(file, bytes, size, at + offset - store->first))
            return false;
        offset += size;
    }
    return true;
}

void output_store_take_copy(struct output_store *store, int file, uint64_t at) {
    output_store_finish(store);
    *store =
        (struct output_store){store->first, store->end, store->end, .file = file, .first_at = at};
}
