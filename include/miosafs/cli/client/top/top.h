/* `miosafs top`: the fleet on one screen, through the mounted files alone. */
#pragma once

#include "miosafs/base/fault.h"

struct top_options {
    const char *mount; /* NULL if not given */
    bool once, wants_help;
};

/* `argv` begins with the word "top". `options` borrows from it. */
bool top_options_parse(int argc, char **argv, struct top_options *options, struct fault *fault);

/* Returns the exit status. The process must end then: threads may still wait for the mount. */
int top_main(const struct top_options *options);
