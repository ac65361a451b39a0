/* How `attach`, `run`, `top` and ssh find a mount's files, and use them. Any thread may do so. */
#pragma once

#include "miosafs/base/fault.h"

#include <fcntl.h>

/* As with ssh, the exit status of `attach` and `run` for a failure of their own. */
#define CLIENT_FAILED 255
#define CLIENT_FILE_MAX (4 * 1024 * 1024)

/* Each of these three returns a path, which the caller frees, or NULL. */

/*
 * The mount that contains `path`. For NULL, that of MIOSAFS_MOUNT or of the working directory, or
 * the user's only one.
 */
char *client_find_mount(const char *path, struct fault *fault);

/*
 * `word` is a path if it has a slash or is "." or "..". If that leads into the sandbox's files,
 * `directory` gets the guest's path, to be freed. Otherwise it is a name or an id, perhaps after
 * USER@: in MIOSAFS_MOUNT, in the mount that is the working directory, or in exactly one of the
 * user's.
 */
char *client_find_sandbox(const char *word, char **directory, struct fault *fault);

/*
 * The file to open: pty/new for a sandbox as above, which `is_fresh`, or `data` for a terminal.
 * SANDBOX/pty/NAME is made if it is missing.
 */
char *client_find_terminal(const char *word, bool *is_fresh, char **directory, struct fault *fault);

/*
 * As openat() of `directory`/`name`. It and all below go on after EINTR, and leave a failure in
 * errno. Those that allocate nothing are safe in a signal handler.
 */
int client_open(int at, const char *directory, const char *name, int flags);

/*
 * Reads to the end, or to EAGAIN, and closes `file`, which may be the -1 of a failed open. Text
 * over CLIENT_FILE_MAX is cut after a whole line. The caller frees it; NULL on failure.
 */
char *client_read(int file);

/* As read(2), but neither a signal nor the mount's `read_timeout` ends the wait. */
ssize_t client_read_some(int file, void *bytes, size_t size);

/* Writes all of `text`, and closes `file`, which may be -1 as above. */
bool client_write(int file, const char *text);

/* Writes all the bytes, also to a descriptor that does not block. */
bool client_write_all(int file, const char *bytes, size_t size);

/* Copies to the end of `from`. False if a read or a write has failed. */
bool client_copy(int from, int to);

/* The value of `key` in lines of `key value`. Empty if there is none, or `lines` is NULL. */
struct client_value {
    char text[2048];
};
struct client_value client_field(const char *lines, const char *key);

/* A key of a sandbox's `status`, without a request to the service where the mount knows it. */
struct client_value client_status(int at, const char *sandbox, const char *key);

/*
 * Why a call on `name` failed with `code`: its last line in that directory's `errors` from the Unix
 * time `since` on, or else the errno's text. The caller frees it.
 */
char *client_explain(const char *directory, const char *name, int code, gint64 since);

/* Fills `fault` with errno and "`action`: that reason", and returns false. */
bool client_fault(struct fault *fault, const char *directory, const char *name, gint64 since,
                  const char *action_format, ...) G_GNUC_PRINTF(5, 6);
