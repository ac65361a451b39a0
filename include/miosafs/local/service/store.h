/*
 * The state directory:
 *
 *     format                     the version of this layout
 *     sandboxes/ID/sandbox.json  a record, beside the guest's files
 *     sandboxes/ID/snapshots/ID  a copy of those files, with a record of the same name
 *     scratch/ID                 a sandbox being made or destroyed; emptied at each start
 *     socket                     a later mount joins here, while a server waits for one
 */
#pragma once

#include "miosafs/local/error.h"

#include <jansson.h>

/* Makes it, for this user alone. An error's message is "cause; cure". */
bool store_open(const char *directory, struct local_error *error);
int store_descriptor(void);

/* Locks it until the process ends, and checks it. The status is STORE_BUSY if another has it. */
#define STORE_BUSY 409
bool store_take(struct local_error *error);

/* A store is new until it is marked, which is done once its first sandbox exists. */
bool store_is_new(void);
bool store_mark(struct local_error *error);

/* The caller frees these. */
char *store_sandbox_path(const char *id);
char *store_scratch_path(const char *id);

/* Gives each record to `accept`, which returns false for a damaged one. */
bool store_load(bool (*accept)(const char *id, json_t *record), struct local_error *error);

/* The record in a directory, or NULL. */
json_t *store_read(const char *directory);

/* Replaces the record in a sandbox's directory, whole or not at all. */
bool store_save(const char *directory, const json_t *record, struct local_error *error);

/* Deletes a tree in which no guest runs, whatever its modes. Follows no link. */
void store_remove_tree(const char *path);
