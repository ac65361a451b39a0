/* Who has just made a file or a directory, and so can tell what the guest will say about it. */
#pragma once

#include "node.h"

/* It has been made, and is not attached yet. */
void making_note_made(struct ws_node *node, struct ws_caller caller);

/* One of its open files has been closed. */
void making_note_closed(struct ws_node *node);

/* Whether the caller's process group has just made it, and the guest has not touched it. */
bool making_is_filling(const struct ws_node *directory, struct ws_caller caller);

/* Whether that very thread has just made it. */
bool making_is_maker(const struct ws_node *node, struct ws_caller caller);
