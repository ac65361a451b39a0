/* The kernel's side of a mount: libfuse's arguments, and the one step that may need root. */
#pragma once

#include "miosafs/cli/setup/setup.h"

struct fs;

/*
 * Creates `fs` and mounts it, if the mount point still leads to the filesystem `beneath`. Root is
 * given up for good, whatever the result. If `fs` is set, it is to be stopped and destroyed even
 * after a failure.
 */
bool mounting_mount(const struct setup *setup, dev_t beneath, struct fs **fs, struct fault *fault);
