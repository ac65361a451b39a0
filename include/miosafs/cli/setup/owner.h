/*
 * The user whom a mount belongs to. When root mounts for another user, the process is that user
 * from owner_assume on, and keeps root only as its saved id until owner_drop_root.
 */
#pragma once

#include "miosafs/base/fault.h"

#include <sys/types.h>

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
