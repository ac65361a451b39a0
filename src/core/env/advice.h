/* Notes on changes that are accepted, but may not do what the user expects. */
#pragma once

#include "vars.h"

/* One paste must not push everything else out of `errors`. */
#define ENV_NOTE_LIMIT 8

/*
 * An array of `struct fault`, at most ENV_NOTE_LIMIT and one that says that there are more.
 * `statements` are those that led from `before` to `after`.
 */
GArray *env_advise(const struct env_vars *before, const struct env_vars *after,
                   const GPtrArray *statements);
