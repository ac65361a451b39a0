/*
 * The shell scripts for a guest's files. They need a POSIX shell with coreutils or BusyBox, and are
 * short, as some runtimes take only 4096 bytes. Each ends by printing inventories.
 */
#pragma once

#include "miosafs/core/guest/files.h"

/* The inventories follow it, in base64. Before it, a shell may have printed a greeting. */
#define OUTPUT_MARK "@miosafs@"

/* What DISCARDS_MAX discards add. */
#define DISCARD_BYTES_MAX 320

/* For any operation but a transfer. The caller frees it. */
char *file_script(const struct file_op *op);
