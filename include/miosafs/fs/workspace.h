/* The nodes in and under every SANDBOX/.workspace and SANDBOX/.rootfs. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"
#include "miosafs/fs/mount.h"

/* Set in each of their node ids, and in no other. */
#define WORKSPACE_NODE_BIT ((fuse_ino_t)1 << 63)

#define NO_SPACE_KNOWN ((struct statvfs){.f_bsize = 512, .f_namemax = 255})

struct workspace_tree *workspace_tree_create(struct fs *fs);

/* After the parked calls are abandoned, and before api_stop: closes what is still open. */
void workspace_tree_stop(struct workspace_tree *tree);
void workspace_tree_destroy(struct workspace_tree *tree);

/* Answers the lookup of either, at once and with no request to the service. */
void workspace_reply_root(fuse_req_t request, struct sandbox *sandbox, enum file_tree which);

/* An `owner` of 0 means flock. */
void workspace_lock(fuse_req_t request, const struct fuse_file_info *file, uint64_t owner,
                    const struct flock *range, bool blocks);

/* For calls that name only such nodes. */
extern const struct fuse_lowlevel_ops workspace_operations;
