/* All that a mount needs from this machine, found and checked before the service is called. */
#pragma once

#include "miosafs/cli/common/options.h"
#include "miosafs/cli/setup/credentials.h"
#include "miosafs/cli/setup/owner.h"

/* Every path is absolute. */
struct setup {
    const struct options *options;
    struct owner owner;
    bool is_local;
    char *mount_point, *state_dir;
    char *key_file, *ca_file, *trace; /* or NULL */
    struct credentials credentials;   /* empty for `local` */
    struct proxy_rules *proxies;
    GPtrArray *warnings; /* strings */
};

/* Assumes the owner, and makes state_dir. `setup` is to be finished whatever the result. */
bool setup_make(const struct options *options, struct setup *setup, struct fault *fault);
void setup_finish(struct setup *setup);

/* The steps of setup_make, without the mount point, for `check`. */
bool setup_begin(const struct options *options, struct setup *setup, struct fault *fault);
bool setup_find_server(struct setup *setup, struct fault *fault);
bool setup_make_state_dir(struct setup *setup, struct fault *fault);

/* The key as its file has it now, in the same profile and for the same server; else NULL. */
char *setup_reread_key(const struct setup *setup);
