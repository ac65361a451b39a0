/* The text that is written to a `ctl`. */
#pragma once

#include "miosafs/base/fault.h"

#include <stddef.h>

/* One less than stdio's buffer, so a line that stdio has cut in two is never taken as whole. */
#define CTL_WRITE_MAX 4095

/*
 * The lines that hold something, without their ends and leading blanks. Lines that begin with #,
 * CRLF, a BOM and a missing last newline do not matter. NULL, with EINVAL, for anything that is not
 * text or is too long. The caller frees them.
 */
char **ctl_lines(const char *bytes, size_t size, struct fault *fault);

/* The same, each as a NULL-terminated array of its words. The caller unrefs the array. */
GPtrArray *ctl_split(const char *bytes, size_t size, struct fault *fault);

/* A signal's name or number, as `kill -s` takes it, also after a dash. Negative if it is none. */
int ctl_signal_number(const char *word);
