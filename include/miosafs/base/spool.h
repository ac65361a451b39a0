/*
 * Bytes that arrive on the loop and go to a nameless file off it, as a slow disk makes writes
 * sleep. What is not on disk yet stays in memory, and can be read all the same.
 */
#pragma once

#include "miosafs/base/waitlist.h"

#include <stdint.h>

struct spool;

/* Touches no disk. `state_dir` is borrowed. */
struct spool *spool_create(const char *state_dir);

/* Nobody may be waiting for spool_flush. Accepts NULL. */
void spool_destroy(struct spool *spool);

/* Takes any amount: stop the source while it is full, and for good once it has failed. */
void spool_append(struct spool *spool, const void *bytes, size_t size);
int64_t spool_size(const struct spool *spool);
bool spool_is_full(const struct spool *spool);
const struct fault *spool_failure(const struct spool *spool); /* or NULL */

/* Wakes `waiter` once everything is on disk, or with the failure. */
void spool_flush(struct spool *spool, struct waiter *waiter);

/* All that it has of `size` bytes at `offset`, which must be less than its size. */
void spool_read(struct spool *spool, int64_t offset, size_t size, struct bytes_waiter *waiter);

/* After a flush: its file, borrowed. -1 if it is empty. */
int spool_file(const struct spool *spool);

/* After a flush: hands over its file, for disk_close, and is empty again. -1 if it was empty. */
int spool_take_file(struct spool *spool);
