/* Finds the sandbox that `miosafs run` was given. */
#pragma once

#include "miosafs/base/fault.h"

/*
 * `word` is a path if it has a slash or is "." or "..". Otherwise it is a name or an id, perhaps
 * after USER@, in the mount that is the working directory or else in exactly one of the user's.
 * Returns the sandbox's directory, which the caller frees, or NULL.
 */
char *run_sandbox_find(const char *word, struct fault *fault);
