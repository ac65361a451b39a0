/* What a guest runs: a command's script, read as its author meant it, or a login shell. */
#pragma once

#include <glib.h>

/* For the start of a subshell that needs the usual tools, which the user's PATH may lack. */
#define SCRIPT_WITH_TOOLS "PATH=$PATH:/usr/bin:/bin; "

/* Without what Windows adds, with which it would fail on its first line. Never empty. */
GString *script_clean(GBytes *script);

/* The assignments that can be made as they are: all but a PATH that the guest has to expand. */
char **script_variables(char *const *assignments);

/*
 * The words that come before its path, to run with script_variables; they set any other PATH, and
 * enter `directory` unless it is NULL. `#!` is read here, as /tmp may not allow executing.
 */
char **script_command(const char *script, char *const *assignments, const char *directory);

/*
 * Shell code that runs `script`, or for NULL a login shell, after the words in "$@". It does so
 * with the PATH of `assignments`, and in `directory` unless that is NULL.
 */
char *script_for_terminal(const char *script, char *const *assignments, const char *directory);
