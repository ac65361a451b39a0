/*
 * What /proc says of the thread behind a request. Nothing here touches its files, as that would
 * call back into this mount.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether no signal is pending but those that such a call rides out; see parked.h. */
bool caller_can_keep_waiting(pid_t caller, bool is_as_on_disk);

/*
 * The inode numbers (uint64_t) of its open files, each with a value that is NULL unless it is open
 * for writing. NULL if it is another user's.
 */
GHashTable *caller_open_inodes(pid_t caller);

/* Whether `ancestor` is the caller itself, its parent, and so on. */
bool caller_descends_from(pid_t caller, pid_t ancestor);
