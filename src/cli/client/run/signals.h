/* What signals do to `miosafs run`, and how it ends. */
#pragma once

#include "directory.h"

/*
 * From now on signals go to the command. One that cannot reach it, or that finds the output stuck,
 * gives up the directory and ends this process. Call it before any other thread is made.
 */
void run_signals_forward(struct run_directory *directory);

/* Nobody reads the output any more: the command gets SIGPIPE, and is killed if it lives on. */
void run_signals_break_pipe(void);

/* Around each write to STDOUT_FILENO or STDERR_FILENO. */
void run_signals_note_writing(int stream, bool is_writing);

/* If `status` says that a forwarded signal ended the command, it ends this process too. */
void run_signals_reraise(int status);
