/* `-o trace=PATH`: a line for each thing that the mount asks of the service, or waits for. */
#pragma once

#include "miosafs/base/fault.h"

/* Appends to the file from now on. */
bool trace_open(const char *path, struct fault *fault);

/* Returns once all is written. Harmless if there is no trace. */
void trace_close(void);

/* Writes `TIME EVENT KEY=VALUE…` off the loop. Give it no secret, and nothing of a user's. */
void trace(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "ENOENT" and the like; "-" for 0. */
const char *trace_errno(int code);
