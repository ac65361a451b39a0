/* The FUSE operations on the tree's nodes. */
#pragma once

#include "miosafs/fs/mount.h"

void tree_lookup(fuse_req_t request, fuse_ino_t parent, const char *name);
void tree_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups);
void tree_readlink(fuse_req_t request, fuse_ino_t id);
void tree_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void tree_setattr(fuse_req_t request, fuse_ino_t id, struct stat *attributes, int changes,
                  struct fuse_file_info *file);
void tree_access(fuse_req_t request, fuse_ino_t id, int mask);

void tree_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void tree_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                  struct fuse_file_info *file);
void tree_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                      struct fuse_file_info *file);
void tree_releasedir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void listings_destroy_all(struct fs *fs);

void tree_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode);
void tree_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name);
void tree_unlink(fuse_req_t request, fuse_ino_t parent, const char *name);
void tree_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                 struct fuse_file_info *file);
void tree_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                 const char *new_name, unsigned flags);

/* For mknod, symlink and link. */
void tree_refuse_new_name(fuse_req_t request, fuse_ino_t parent, const char *name);

void tree_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void tree_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
               struct fuse_file_info *file);
void tree_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
                struct fuse_file_info *file);
void tree_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void tree_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void tree_poll(fuse_req_t request, struct fuse_file_info *file, struct fuse_pollhandle *poll);

/* locks.c. An `owner` of 0 means flock. The last ends an owner's locks, or with 0 the open file's.
 */
void tree_lock(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file, uint64_t owner,
               const struct flock *range, bool blocks);
void tree_test_lock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
                    struct flock *range);
void tree_end_locks(struct fs *fs, fuse_ino_t id, const struct fuse_file_info *file,
                    uint64_t owner);
