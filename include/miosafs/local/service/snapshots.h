/* A snapshot is a copy of a sandbox's files, inside its directory. Any thread may call these. */
#pragma once

#include "miosafs/local/service/sandbox.h"

/* The API's objects, oldest first; or the new one, NULL on failure. `comment` may be NULL. */
json_t *snapshots_describe(const struct local_sandbox *sandbox);
json_t *snapshot_create(struct local_sandbox *sandbox, const char *comment,
                        struct local_error *error);

/* `id` is a UUID. */
bool snapshot_delete(struct local_sandbox *sandbox, const char *id, struct local_error *error);
bool snapshot_copy_files(struct local_sandbox *sandbox, const char *id, const char *directory,
                         struct local_error *error);
