/* All that a mount needs from this machine, found and checked before the service is called. */
#pragma once

#include "miosafs/cli/credentials.h"
#include "miosafs/cli/options.h"
#include "miosafs/cli/owner.h"

/* Every path is absolute. */
struct plan {
    const struct options *options;
    struct owner owner;
    bool is_local;
    char *mount_point, *state_dir;
    char *key_file, *ca_file;       /* or NULL */
    struct credentials credentials; /* empty for `local` */
    struct proxy_rules *proxies;
    GPtrArray *warnings; /* strings */
};

/* Assumes the owner, and makes state_dir. `plan` is to be finished whatever the result. */
bool plan_make(const struct options *options, struct plan *plan, struct fault *fault);
void plan_finish(struct plan *plan);

/* The key as its file has it now, in the same profile and for the same server; else NULL. */
char *plan_reread_key(const struct plan *plan);
