/* What key files and the vendor's config files have in common. */
#pragma once

#include "miosafs/base/fault.h"

/*
 * The UTF-8 text, without its BOM, of a regular file of at most 64 KiB; the caller frees it. Never
 * waits for a FIFO. If others can read the file, adds an owned string to `warnings`, unless NULL.
 */
char *secret_file_read(const char *path, GPtrArray *warnings, struct fault *fault);

/* The same for root, on a path that another user may control: no symbolic link is followed. */
char *secret_file_read_without_links(const char *path, GPtrArray *warnings, struct fault *fault);

/* Checks that a key can go in an HTTP header. The fault names `origin`, never the key. */
bool key_check(const char *key, const char *origin, struct fault *fault);
