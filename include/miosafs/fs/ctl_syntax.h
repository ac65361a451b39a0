/* The text that is written to a `ctl`. */
#pragma once

#include "miosafs/base/fault.h"
#include "miosafs/base/limits.h"

#include <stddef.h>

/*
 * The lines that hold something, without their ends and leading blanks. Lines that begin with #,
 * CRLF, a BOM and a missing last newline do not matter. NULL, with EINVAL, for anything that is not
 * text or is too long. The caller frees them.
 */
char **ctl_lines(const char *bytes, size_t size, struct fault *fault);

/* The words of one of those lines. The caller frees them. */
char **ctl_words(const char *line);

/* Whether it is written as $'…'. */
bool ctl_is_escaped(const char *text);

/*
 * Without any quotes round it. Those of $'…' may hold C's escapes, but for NUL; if they hold
 * others, this gives NULL, with EINVAL. The caller frees it.
 */
char *ctl_unquote(const char *text, struct fault *fault);

/* A signal's name or number, as `kill -s` takes it, also after a dash. Negative if it is none. */
int ctl_signal_number(const char *word);
