/*
 * The cached content of files, as extents: ranges that do not overlap. An extent is current until
 * the file may have changed. It is then stale, and is used only if the guest's checksum agrees.
 */
#pragma once

#include "miosafs/base/blob.h"
#include "node.h"

/* A file up to this size is fetched whole. */
#define SMALL_FILE_MAX (256 * 1024)
#define EXTENT_SIZE (256 * 1024)
/* Less than this is fetched again, as a checksum that differs costs a round trip. */
#define CHECKED_MIN (64 * 1024)

struct extent {
    struct ws_node *node;
    int64_t offset, size;
    uint32_t version;
    struct blob *blob;
};

/* The size of the file, with what has been written to it here, if all of it is cached; else -1. */
int64_t content_whole_size(const struct ws_node *node);

/* All of that, if it is in memory. Borrowed, or NULL. */
GBytes *content_whole(const struct ws_node *node);

/* Brings it into memory, if it is on disk. The waiter gets no fault. */
void content_load_whole(struct ws_node *node, struct waiter *waiter);

void content_put_whole(struct ws_node *node, GBytes *bytes);
void content_apply_step(struct ws_node *node, struct file_step step, const void *bytes);

/* The first that ends after `offset`, or NULL. It is valid until the cache next changes. */
const struct extent *content_find_extent(const struct ws_node *node, int64_t offset);
bool extent_is_current(const struct extent *extent);

void content_put_extent(struct ws_node *node, int64_t offset, GBytes *bytes, bool is_current);

/* The guest has taken this batch, though it may have written too. */
void content_note_written(struct ws_node *node, const struct file_batch *batch);

void content_note_open(struct ws_node *node);
void content_expire(struct ws_node *node);
void content_drop(struct ws_node *node);
