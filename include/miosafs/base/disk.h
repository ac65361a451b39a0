/* Spool files: data too large for memory, kept under state_dir while it is in use. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

/* A file with no name, so that a crash leaves nothing behind. -1 on failure. */
int disk_open_spool(const char *state_dir, struct fault *fault);

/* Closes it off the loop, as freeing a large file takes long. Accepts -1. */
void disk_close_spool(int fd);

/* Writes all of it, or sets errno. */
bool disk_write(int fd, const void *bytes, size_t size, int64_t offset);
