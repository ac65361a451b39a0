/* The nodes in and under every SANDBOX/.workspace and SANDBOX/.rootfs. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"
#include "miosafs/fs/mount.h"

/* Set in each of their node ids, and in no other. */
#define WORKSPACE_NODE_BIT ((fuse_ino_t)1 << 63)

static inline bool in_workspace(fuse_ino_t id) {
    return (id & WORKSPACE_NODE_BIT) != 0;
}

#define NO_SPACE_KNOWN ((struct statvfs){.f_bsize = 512, .f_namemax = 255})

struct workspace_tree *workspace_tree_create(struct fs *fs);

/* After the parked calls are abandoned, and before api_stop: closes what is still open. */
void workspace_tree_stop(struct workspace_tree *tree);
void workspace_tree_destroy(struct workspace_tree *tree);

/* How the trace names a node, and a file that is open on it. `handle` is 0 without one. */
struct workspace_ids {
    const char *sandbox;
    uint64_t node, handle;
};
struct workspace_ids workspace_identify(fuse_ino_t id, const struct fuse_file_info *file);

/* Answers the lookup of either, at once and with no request to the service. */
void workspace_reply_root(fuse_req_t request, struct sandbox *sandbox, enum file_tree which);
