/* The kernel's side of a mount: libfuse's arguments, and the one step that may need root. */
#pragma once

#include "miosafs/cli/plan.h"

struct fs;

/*
 * Creates `fs` and mounts it. Root is given up for good, whatever the result. If `fs` is set, it is
 * to be stopped and destroyed even after a failure.
 */
bool mounting_mount(const struct plan *plan, struct fs **fs, struct fault *fault);
