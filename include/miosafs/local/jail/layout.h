/* What a guest sees of this machine, and who it is there. */
#pragma once

#include "miosafs/local/error.h"

#include <sys/types.h>

#define JAIL_HOME "/home/user"
#define JAIL_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

/* How init is started. */
#define INIT_ARGUMENT "--guest-init"
enum {
    INIT_CONTROL_FD = 3,
    INIT_PROGRAM_FD = 4
};

/* The server's own ids; under root, nobody's. */
uid_t jail_uid(void);
gid_t jail_gid(void);

struct jail_layout {
    const char *directory;   /* the sandbox's, on the host */
    const char *name;        /* any text; a safe form of it becomes the host name */
    const char *copied_from; /* NULL, or a sandbox's directory that JAIL_COPY_SCRIPT will copy */
};

#define JAIL_COPY_SCRIPT                                                                           \
    "cd /.source && for tree in workspace home/user tmp; do "                                      \
    "cp -a $tree/. /$tree || exit; done"

/* Makes what the directory lacks, and returns the command line that starts init in it, or NULL. */
char **jail_prepare(const struct jail_layout *layout, struct local_error *error);

/* A process's whole environment: the guest's defaults, overridden by `variables` (may be NULL). */
char **jail_environment(char **variables, bool for_terminal);
