/* The command line of `miosafs run`. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

/* It borrows from `argv`. */
struct run_options {
    bool wants_help, joins_words, no_input, no_wake;
    int64_t input_timeout_sec;
    const char *sandbox;
    char **words; /* at least one, and then NULL */
};

bool run_options_parse(int argc, char **argv, struct run_options *options, struct fault *fault);

/* What to write to `cmd`. The caller frees it. */
char *run_options_script(const struct run_options *options);
