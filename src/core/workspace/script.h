/*
 * The shell scripts that a guest runs for a workspace. They need a POSIX shell with coreutils or
 * BusyBox, and are short, as some runtimes take only 4096 bytes. Each ends by printing inventories.
 */
#pragma once

#include "node.h"

#define GUEST_ROOT "/workspace"

/* The inventories follow it, in base64. Before it, a shell may have printed a greeting. */
#define OUTPUT_MARK "@miosafs@"

/* Lists `directory`, then each of `below`, a path down from it, for as long as they are small. */
GString *script_list(const struct ws_node *directory, const GPtrArray *below);

/* `node` is a directory or a link. */
GString *script_make(const struct ws_node *node);
GString *script_remove(const struct ws_node *node);

/* Prints the inventory of the new place, then that of the old directory. */
GString *script_rename(const struct ws_node *node, const struct ws_node *place, bool may_replace);

GString *script_set_attributes(const struct ws_node *node, const struct ws_attributes *attributes,
                               bool shows_before);

struct store_order {
    const char *staged; /* the name of its temporary files */
    const char *base64; /* the bytes; NULL if they were uploaded under that name */
    int64_t size;
    bool appends;
    struct ws_attributes attributes;
};
GString *script_store(const struct ws_node *node, const struct store_order *order);

/* Gives a file a second, plain name, under which it can be downloaded. */
GString *script_stage(const struct ws_node *node, const char *staged);

/* Does nothing, but carries a sweep. */
GString *script_nothing(const struct workspace *workspace);

/* Makes the script delete some abandoned staged files first, and returns their names. */
GPtrArray *script_add_sweep(GString *script, const struct workspace *workspace);
void script_note_swept(struct workspace *workspace, const GPtrArray *names);

/* Room to leave for a sweep. */
#define SWEEP_BYTES_MAX 320
