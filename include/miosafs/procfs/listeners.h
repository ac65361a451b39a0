/* The TCP ports on which something listens in the caller's network. It uses libc alone. */
#pragma once

#include <stddef.h>

#define PROCFS_LISTENERS_MAX 1000

struct procfs_listener {
    unsigned port;
    unsigned long inode;
    char process[16]; /* empty if none in that /proc is seen to have it */
};

/* Returns their number. A port comes once for each of its sockets. */
size_t procfs_listeners(const char *proc, struct procfs_listener rows[PROCFS_LISTENERS_MAX]);
