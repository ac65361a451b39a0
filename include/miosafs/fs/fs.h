/*
 * An account as a FUSE filesystem, served on the process's loop.
 *
 * The order of a mount's life: fs_create, fs_mount, fs_serve; then account_close, fs_stop,
 * api_stop, account_stop, the loop until it is dry, fs_destroy and account_destroy.
 */
#pragma once

#include "miosafs/base/fault.h"

#include <sys/types.h>

struct account;
struct fs;
struct fuse_args;

struct fs_settings {
    uid_t uid;
    gid_t gid;
    bool read_only;
    unsigned max_read;       /* as among the arguments, or 0 */
    int64_t read_timeout_ms; /* 0 for none */
};

/*
 * `arguments` are libfuse's. With allow_other they must hold default_permissions, as the modes are
 * all that keeps other users out. NULL if libfuse refuses them, which it says through fuse_log.
 */
struct fs *fs_create(const struct fs_settings *settings, struct fuse_args *arguments);

/* Of the filesystem that is uppermost at `path`, without asking it. 0 if there is none. */
dev_t fs_device_number_at(const char *path);

/* Uses neither the loop nor a thread. A failure is explained through fuse_log. */
bool fs_mount(struct fs *fs, const char *mount_point);

/* `unmounted` is called once if the kernel ends the connection. */
void fs_serve(struct fs *fs, struct account *account, void (*unmounted)(void *context),
              void *context);

/*
 * Fails every blocked call, closes every open file, and unmounts, unless the mount point now leads
 * to another filesystem. Valid at any stage.
 */
void fs_stop(struct fs *fs);
void fs_destroy(struct fs *fs);
