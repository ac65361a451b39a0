/*
 * One sandbox's variables on disk. Every function here blocks, so call it on the pool.
 *
 * STATE_DIR/env/ID.json is {"format": 1, "variables": {NAME: [VALUE, WRITER], …}}, where VALUE is
 * percent-encoded, as it need not be UTF-8. It is only ever replaced whole, so readers need no
 * lock; writers hold a flock on ID.lock from their read to their write.
 */
#pragma once

#include "vars.h"

struct env_store {
    char *directory, *path, *lock_path;
};

void env_store_init(struct env_store *store, const char *state_dir, const char *sandbox_id);
void env_store_finish(struct env_store *store);

/* Returns a descriptor to close, or -1. It never waits: a lock held elsewhere is EWOULDBLOCK. */
int env_store_lock(const struct env_store *store, struct fault *fault);

/*
 * With no file, the variables that a sandbox starts with. For a caller that is `replacing` them
 * all, a damaged file counts as empty; one of a newer format is always an error.
 */
struct env_vars *env_store_read(const struct env_store *store, bool replacing, struct fault *fault);

bool env_store_write(const struct env_store *store, const struct env_vars *vars,
                     struct fault *fault);

/* Changes nothing, but fails unless the disk has room for `vars` and for `*spare` bytes more. */
bool env_store_check_room(const struct env_store *store, const struct env_vars *vars, size_t *spare,
                          struct fault *fault);

bool env_store_delete(const struct env_store *store, struct fault *fault);
