/* The mount's limits on what it remembers of all its guests: listings, and small files' content. */
#pragma once

#include "node.h"

/* A directory has been used; a node has been made; one is about to be freed. */
void cache_touch(struct ws_node *directory);
void cache_count(void);
void cache_forget(struct ws_node *node);

/* A child has lost its last hold, so that there is something to forget again. */
void cache_note_released(struct ws_node *directory);

/* The whole of a file, with what has been written to it here. Borrowed, or NULL. */
GBytes *cache_find_content(const struct ws_node *node);
void cache_put_content(struct ws_node *node, GBytes *content);
void cache_apply_step(struct ws_node *node, struct file_step step, const void *bytes);
void cache_drop_content(struct ws_node *node);
