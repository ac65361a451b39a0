/* A guest's paths as the mount shows them. No link of a guest's leads to this machine's files. */
#pragma once

#include <stddef.h>

#define GUEST_ROOT "/workspace"

/* What follows `ancestor` in `path`, which is empty or starts with a slash; else NULL. */
const char *path_after(const char *path, const char *ancestor);

enum link_place {
    LINK_WITHOUT_ROOTFS, /* in the workspace, on the plain path */
    LINK_IN_WORKSPACE,
    LINK_IN_ROOTFS,
};

/*
 * A link's target as the host may follow it, for a link `depth` directories below its tree's root.
 * NULL if it could lead outside. The caller frees it.
 */
char *link_confine_target(const char *target, size_t depth, enum link_place place);

/*
 * A new link's target as the guest is to have it. It undoes the rewriting, so that a copy keeps its
 * target, and turns a path below `sandbox_path`, which is absolute, into the guest's. To be freed.
 */
char *link_guest_target(const char *target, const char *sandbox_path);
