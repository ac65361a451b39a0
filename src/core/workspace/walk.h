/*
 * Fetching ahead of a walk, such as cp -a, grep -r or git status. Egress is billed, so each step of
 * the walker pays for only so much, and it all ends when the walker does.
 */
#pragma once

#include "node.h"

/* Signs: a directory is looked into, and its names are read if `is_read`; a file is opened to read.
 */
void walk_note_directory(struct ws_node *directory, bool is_read);
void walk_note_file(struct ws_node *file);

/* Wakes `waiter` once no fetch ahead of this file is under way. */
void walk_await_content(struct ws_node *file, struct waiter *waiter);

void walk_end(struct workspace *workspace);
