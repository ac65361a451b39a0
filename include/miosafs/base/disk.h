/*
 * Files with no name under state_dir, and the room that they share. But for disk_close, these
 * block: call them off the loop.
 */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

/* Having no name, it leaves nothing behind after a crash. -1 on failure. */
int disk_open(const char *state_dir, struct fault *fault);

/* The same for a cache: disk_make_room may empty it. Ask after each read whether it has not. */
int disk_open_expendable(const char *state_dir);
bool disk_is_intact(int fd); /* this does not block */

/* Closes it off the loop, as freeing a large file takes long. Accepts -1. */
void disk_close(int fd);

/* Writes all of it, making room if it must, or sets errno. */
bool disk_write(int fd, const void *bytes, size_t size, int64_t offset);

/* Reads all of it, or sets errno. `flags` are preadv2's; with RWF_NOWAIT it does not block. */
bool disk_read(int fd, void *bytes, size_t size, int64_t offset, int flags);

/* Gives it a name, which takes no more room. Not every filesystem can; then it sets errno. */
bool disk_give_name(int fd, const char *path);

/* Fails with ENOSPC if `size` more bytes cannot fit, even after making room. */
bool disk_check_room(const char *state_dir, int64_t size, struct fault *fault);

/* Whether a cache may use the disk. */
bool disk_has_room_to_spare(const char *state_dir);

/*
 * If the errno `code` is for lack of room, empties the caches and the files that are being closed,
 * and returns true: try again.
 */
bool disk_make_room(int code);
