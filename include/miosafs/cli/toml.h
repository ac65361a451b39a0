/* A reader for the strings in a TOML file. Debian 12 has no TOML library for C. */
#pragma once

#include "miosafs/base/fault.h"

#include <jansson.h>

/*
 * Tables become objects, single-line strings become strings, and any other value becomes `false`.
 * An array of tables is left out. Nesting is limited to 16 levels. A fault names
 * `path` and the line, but quotes nothing from the UTF-8 `text`.
 */
json_t *toml_parse(const char *text, const char *path, struct fault *fault);
