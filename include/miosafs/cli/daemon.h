/* A mount's life on the loop: reach the server, check the key, list, mount, serve, clean up. */
#pragma once

#include "miosafs/cli/plan.h"

/*
 * Returns the exit status once the mount has ended, or has failed to start and said why. `parent`
 * is from background_fork, or -1 in the foreground.
 */
int daemon_run(const struct plan *plan, int parent);
