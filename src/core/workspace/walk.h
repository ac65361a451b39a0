/*
 * Prefetching for a walk of the tree, such as cp -a, grep -r or git status. Egress is billed, so
 * each step of the walking program earns a limited credit, and prefetching stops when it does.
 */
#pragma once

#include "node.h"

/* A walk's steps: a lookup in a directory, or with `is_read` a readdir; an open for reading. */
void walk_note_directory(struct ws_node *directory, bool is_read);
void walk_note_file(struct ws_node *file);

/* Wakes `waiter` once no prefetch of this file is under way. */
void walk_await_content(struct ws_node *file, struct waiter *waiter);

void walk_end(struct workspace *workspace);
