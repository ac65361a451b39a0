/* All that a mount needs from this machine, found and checked before the service is called. */
#pragma once

#include "miosafs/cli/common/options.h"
#include "miosafs/cli/setup/credentials.h"

#include <sys/types.h>

/*
 * The user whom a mount belongs to. When root mounts for another user, the process is that user
 * from owner_assume on, and keeps root only as its saved id until owner_drop_root.
 */
struct owner {
    uid_t uid;
    gid_t gid;      /* of the files */
    char *home;     /* NULL if there is none */
    bool from_root; /* root mounts for another user */
};

/* `user` and `group` are names, numbers or NULL. `owner` is to be finished whatever the result. */
bool owner_assume(const char *user, const char *group, struct owner *owner, struct fault *fault);
void owner_finish(struct owner *owner);

/* These do nothing unless `from_root`, and abort rather than go on as the wrong user. */
void owner_borrow_root(const struct owner *owner);
void owner_return_root(const struct owner *owner);
void owner_drop_root(const struct owner *owner);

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

/* A setup's key as its file has it now, in the same profile and for the same server; else NULL. */
char *setup_reread_key(void *context);
