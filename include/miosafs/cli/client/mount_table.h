/* The mounts of miosafs on this machine. Reading them touches none. */
#pragma once

#include "miosafs/base/fault.h"

/* Paths: of every mount, and of the user's own. */
struct mount_points {
    GPtrArray *all, *own;
};

/* `points` is to be finished whatever the result. */
bool mount_points_read(struct mount_points *points, struct fault *fault);
void mount_points_finish(struct mount_points *points);
