/*
 * Copies between this process's standard streams and a command's files. Other processes share the
 * former, so they stay in the mode they are in: each copy blocks, and needs its own thread.
 */
#pragma once

#include "directory.h"

#include <stdint.h>

/* False if standard input is /dev/null, or cannot be read at all. */
bool run_streams_has_input(void);

/* Until standard input or the command ends. `file` is left open. */
bool run_streams_send_input(const struct run_directory *directory, int file, struct fault *fault);

/* All of it, before the run. A pause gets a warning, and fails once it lasts `timeout_sec`. */
bool run_streams_gather_input(const struct run_directory *directory, int file, int64_t timeout_sec,
                              struct fault *fault);

/* Copies `file` to STDOUT_FILENO or STDERR_FILENO. A run that was lost or failed is no failure. */
bool run_streams_show_output(const struct run_directory *directory, int file, int stream,
                             struct fault *fault);
