/* The FUSE operations, on the tree's nodes and on a workspace's. operations.c picks the side. */
#pragma once

#include "miosafs/fs/mount.h"

/* Declares functions that have the signature of that member of struct fuse_lowlevel_ops. */
#define HANDLER(operation) __typeof__(*fs_operations.operation)

HANDLER(lookup) tree_lookup, workspace_lookup;
HANDLER(forget) tree_forget, workspace_forget;
HANDLER(readlink) tree_readlink, workspace_readlink;
HANDLER(getattr) tree_getattr, workspace_getattr;
HANDLER(setattr) tree_setattr, workspace_setattr;
HANDLER(access) tree_access, workspace_access;
HANDLER(statfs) workspace_statfs;

HANDLER(mkdir) tree_mkdir, workspace_mkdir;
HANDLER(unlink) tree_unlink, tree_rmdir, workspace_remove;
HANDLER(create) tree_create, workspace_create;
HANDLER(rename) tree_rename, workspace_rename;
HANDLER(mknod) workspace_mknod;
HANDLER(symlink) workspace_symlink;
HANDLER(link) workspace_link;

/* The tree's answer to the last three. */
void tree_refuse_new_name(fuse_req_t request, fuse_ino_t parent, const char *name);

HANDLER(open) tree_open, workspace_open, tree_opendir;
HANDLER(read) tree_read, workspace_read;
HANDLER(write) tree_write, workspace_write;
HANDLER(flush) tree_flush, workspace_flush;
HANDLER(release) tree_release, workspace_release;
void workspace_sync(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file);
HANDLER(fallocate) workspace_fallocate;
HANDLER(lseek) workspace_lseek;
HANDLER(copy_file_range) workspace_copy;
void tree_poll(fuse_req_t request, struct fuse_file_info *file, struct fuse_pollhandle *poll);

/* An `owner` of 0 means flock, whose locks belong to the open file. */
HANDLER(getlk) tree_getlk, workspace_getlk;
typedef void lock_handler(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file,
                          uint64_t owner, const struct flock *range, bool blocks);
lock_handler tree_lock, workspace_lock;
void tree_end_locks(struct fs *fs, fuse_ino_t id, const struct fuse_file_info *file,
                    uint64_t owner);

/* listing.c. An open directory keeps its names as they were, however many reads it takes. */
struct directory_read {
    fuse_ino_t id;
    GPtrArray *rows;
    size_t size;
    off_t offset;
    bool is_plus;
};

void tree_readdir(fuse_req_t request, const struct directory_read *read);
void workspace_readdir(fuse_req_t request, const struct directory_read *read);

void directory_reply_open(fuse_req_t request);
HANDLER(releasedir) directory_release;
void directories_release_all(struct fs *fs);
GPtrArray *directory_rows(const struct fuse_file_info *file);
void directory_add_row(GPtrArray *rows, const char *name, uint64_t inode, mode_t mode);

/*
 * `describe` is optional, and may give a row of READDIRPLUS a node id and attributes. Returns the
 * ids that the kernel has taken, each of which counts as a lookup. The caller unrefs the array.
 */
GArray *directory_reply_rows(fuse_req_t request, const struct directory_read *read,
                             void (*describe)(fuse_req_t request, fuse_ino_t directory,
                                              const char *name, struct fuse_entry_param *entry));
