/* A command's script, read as its author meant it. */
#pragma once

#include <glib.h>

/* Without what Windows adds, with which it would fail on its first line. Never empty. */
GString *script_clean(GBytes *script);

/* The words that come before its path. `#!` is read here, as /tmp may not allow executing. */
char **script_interpreter(const char *script);
