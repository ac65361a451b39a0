/* `-o trace=PATH`: a line for each request, each wait and each change of state. */
#pragma once

#include "miosafs/base/fault.h"

/* Appends to the file from now on. */
bool trace_open(const char *path, struct fault *fault);

/* Returns once all is written. Harmless if there is no trace. */
void trace_close(void);

/*
 * Writes `TIME EVENT KEY=VALUE…` off the loop. Give it no secret, and no name or content of a
 * user's. Without a trace, the arguments are not evaluated.
 */
#define trace(...) (trace_is_on ? trace_write(__VA_ARGS__) : (void)0)

extern bool trace_is_on;
void trace_write(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "ENOENT" and the like; "-" for 0. */
const char *trace_errno(int code);
