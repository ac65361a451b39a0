/*
 * Makes the kernel forget directories that are gone. Left alone it keeps their names until memory
 * is short, and with them a terminal's scrollback or a command's output.
 */
#pragma once

#include "miosafs/fs/node.h"

struct eviction *eviction_create(struct fs *fs);
void eviction_stop(struct eviction *eviction);

/* Once the loop is dry. */
void eviction_destroy(struct eviction *eviction);

/* The kernel knows `node` by this name. */
void eviction_track(struct node *node, fuse_ino_t parent, const char *name);
void eviction_untrack(struct node *node);

/* Something may have gone. An idle mount sets no timer. */
void eviction_schedule(struct eviction *eviction);

/* Has it forget this name soon, whatever that is. */
void eviction_drop(struct eviction *eviction, fuse_ino_t parent, const char *name);
