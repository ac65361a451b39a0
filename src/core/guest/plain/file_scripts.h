/*
 * The shell scripts for a guest's files. They need a POSIX shell with coreutils or BusyBox, and are
 * short, as some runtimes take only 4096 bytes. Each ends by printing listings.
 */
#pragma once

#include "miosafs/core/guest/files.h"

/* The listings follow it, in base64. Before it, a shell may have printed a greeting. */
#define OUTPUT_MARK "@miosafs@"

/* The caller frees each. This one is for a listing, a sync, or a change that is no write. */
char *file_script(const struct file_op *op);

/* Does what the open's flags say, if the guest's user may, and shows the file. */
char *file_script_open(const struct file_op *op);

/* Shows the file; and gives it the second name `staged` in the root, unless that is NULL. */
char *file_script_look(const struct file_op *op, const char *staged);

/*
 * Opens with `flags`, and takes the batch's steps in the file's own inode. Their bytes are in the
 * upload `staged`, or else in the script.
 */
char *file_script_store(const struct file_op *op, int flags, const struct file_batch *batch,
                        const char *staged);
