/* What a guest says about its files, from bytes to values. Nothing in it is trusted. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>
#include <sys/stat.h>

struct guest_stat {
    mode_t mode;
    int64_t size;
    uint64_t inode;
    struct timespec atime, mtime, ctime;
};

struct inventory_entry {
    struct guest_stat stat;
    char *target; /* of a symbolic link, and otherwise NULL */
};

/* One directory, or the part of it that was asked about. */
struct inventory {
    struct guest_stat self;
    GHashTable *entries; /* name → struct inventory_entry; each name is fit for a directory */
};

/* Defines the shell function `show ./NAME…`, which prints an inventory of the current directory. */
extern const char inventory_shell_function[];

/* Each struct inventory in `bytes`, in order. NULL if there is none, or one is cut or malformed. */
GPtrArray *inventory_parse(const char *bytes, size_t size);

/* From the stderr of a script that failed. The errno is EIO unless its last line ends in one. */
void inventory_explain_failure(const char *bytes, size_t size, struct fault *fault);

/*
 * A link's target as the host may follow it, for a link `depth` directories below the workspace.
 * NULL if it could lead outside. The caller frees it.
 */
char *inventory_confine_target(const char *target, size_t depth);
