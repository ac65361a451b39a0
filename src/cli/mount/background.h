/* Going to the background, so that the command's status tells whether the mount works. */
#pragma once

#include <stdbool.h>

/*
 * Forks, before any thread or loop exists. The child gets true, and the descriptor to give to
 * background_detach. The parent passes signals on, waits until the mount answers or the child has
 * ended, and gets false and its exit status.
 */
bool background_fork(const char *mount_point, int *parent, int *status);

/* Closes what the caller left open, which the daemon would otherwise hold for its whole life. */
void background_close_inherited(int parent);

/* Leaves the caller's session and streams, and lets the parent return. False if that is gone. */
bool background_detach(int parent);
