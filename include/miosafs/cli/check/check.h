/* `miosafs check`: tries each thing that a mount assumes, in one sandbox of its own. */
#pragma once

#include "miosafs/cli/common/options.h"

/* Returns the exit status. */
int check_main(const struct options *options);
