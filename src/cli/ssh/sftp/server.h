/* server.c takes requests in turn. files.c serves those on handles, and names.c those on paths. */
#pragma once

#include "miosafs/cli/ssh/sftp/packet.h"

#define SFTP_HANDLES_MAX 1024

struct sftp_server {
    int sandbox;         /* its directory */
    GHashTable *handles; /* by number */
    uint64_t last_handle;
    GByteArray *reply;
    int64_t may_wake_until;
};

/*
 * Each returns an errno, or SFTP_END_OF_FILE. With 0 it has begun its reply, or has left that empty
 * for a status.
 */
typedef int sftp_handler(struct sftp_server *server, const struct sftp_request *request);

sftp_handler sftp_open, sftp_open_directory, sftp_close, sftp_read, sftp_write, sftp_read_directory,
    sftp_stat_handle, sftp_set_handle, sftp_sync, sftp_copy;
sftp_handler sftp_stat, sftp_set, sftp_remove, sftp_make_directory, sftp_real_path, sftp_rename,
    sftp_read_link, sftp_make_link, sftp_stat_filesystem;

/* The mount would ignore another owner. False sets errno. */
bool sftp_keeps_owner(const struct sftp_attributes *wanted, const struct stat *status);

void sftp_handle_destroy(void *handle);

/* paths.c. All three give a path to free, or NULL with errno. A relative one is in the workspace.
 */

/* Where the guest's path is, relative to the sandbox's directory. */
char *sftp_locate(const struct sftp_server *server, const char *path);

/* As realpath(3) in the guest, but the last name may be missing. */
char *sftp_resolve(const struct sftp_server *server, const char *path);

/* The target, as the guest has it, of the link at such a place. */
char *sftp_link_target(const struct sftp_server *server, const char *place);

/* The same place, as a name in rootfs. */
char *sftp_in_rootfs(const char *place);
