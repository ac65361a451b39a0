/* A reader for the strings in a TOML file. Debian 12 has no TOML library for C. */
#pragma once

#include "miosafs/base/fault.h"

#include <jansson.h>

/*
 * Reads all of TOML 1.0, nested up to 128 levels, and lets harmless mistakes pass. Tables, arrays
 * and strings become their like in JSON, and any other value `false`; a string may hold a NUL.
 * A fault names `path` and the line, but quotes nothing from the UTF-8 `text`.
 */
json_t *toml_parse(const char *text, const char *path, struct fault *fault);
