/* `miosafs run`: runs a command in a sandbox, as ssh would, through the mounted files alone. */
#pragma once

#include "miosafs/cli/client/run/options.h"

/* As with ssh, a failure of `run` itself. */
#define RUN_FAILED 255

/*
 * Returns the command's status, or RUN_FAILED after a line on stderr. Threads may still be blocked
 * then, so the process must exit. A signal or a failure may also end it from within.
 */
int run_main(const struct run_options *options);
