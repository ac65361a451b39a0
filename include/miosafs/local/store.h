/*
 * The state directory:
 *
 *     format                     the version of this layout
 *     sandboxes/ID/sandbox.json  a record, beside the guest's files
 *     scratch/ID                 a sandbox being made or destroyed; emptied at each start
 */
#pragma once

#include "miosafs/local/refusal.h"

#include <jansson.h>

/* Makes, checks and locks it. A refusal's message is "cause; cure". */
bool store_open(const char *directory, struct refusal *refusal);

/* A store is new until it is marked, which is done once its first sandbox exists. */
bool store_is_new(void);
bool store_mark(struct refusal *refusal);

/* The caller frees these. */
char *store_sandbox_path(const char *id);
char *store_scratch_path(const char *id);

/* Gives each record to `accept`, which returns false for a damaged one. */
bool store_load(bool (*accept)(const char *id, json_t *record), struct refusal *refusal);

/* Replaces the record in a sandbox's directory, whole or not at all. */
bool store_save(const char *directory, const json_t *record, struct refusal *refusal);

/* Deletes a tree in which no guest runs, whatever its modes. Follows no link. */
void store_remove_tree(const char *path);
