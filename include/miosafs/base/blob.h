/*
 * Cached bytes, which may be lost at any turn of the loop. The most recently used are in memory.
 * The others are in nameless files under state_dir, which give way when that disk fills.
 */
#pragma once

#include "miosafs/base/waitlist.h"

struct blob;

/*
 * NULL if there is no room now. `lost` is called from the loop, and must destroy it. All blobs have
 * the same `state_dir`.
 */
struct blob *blob_create(GBytes *bytes, const char *state_dir, void (*lost)(void *owner),
                         void *owner);
void blob_destroy(struct blob *blob);

/* Borrowed until the next call here; NULL unless it is in memory. */
GBytes *blob_peek(struct blob *blob);

/*
 * Gives a part of it, even if it is destroyed meanwhile. Reading all of it brings it back into
 * memory. If the disk no longer has it, the waiter gets a fault.
 */
void blob_read(struct blob *blob, size_t offset, size_t size, struct bytes_waiter *waiter);
