/* The parts of `miosafs run`, which run.c drives. */
#pragma once

#include "miosafs/cli/client/start.h"

/* directory.c: the one directory in exec/ that this process owns. Any thread may use it. */

/* It makes no directory yet. `path` is the sandbox's. Without a `name`, it is run-NAMESPACE-PID. */
bool run_directory_init(const char *path, const char *name, struct fault *fault);

/* Makes it; in place of any earlier one, unless it was given a name. */
bool run_directory_make(struct fault *fault);

/* Removes it for good, which kills the command. True for the first caller only. */
bool run_directory_give_up(void);

/* -1 on failure. */
int run_directory_open(const char *file, int flags, struct fault *fault);
bool run_directory_write(const char *file, const char *text, struct fault *fault);

/* NULL on failure. The caller frees it. */
char *run_directory_read(const char *file);

/* `channel` in the sandbox's status. */
struct client_value run_directory_channel(void);

/* The `state` in the command's `status`, in the order in which they come. */
enum run_progress {
    RUN_IS_GONE, /* it cannot be read */
    RUN_IS_IDLE,
    RUN_IS_STARTING,
    RUN_IS_RUNNING,
    RUN_HAS_FAILED,
    RUN_IS_LOST,
    RUN_HAS_ENDED /* in any other state */
};
enum run_progress run_directory_progress(void);

/* Explains errno, after a call on `file` failed. Returns false. */
bool run_directory_fail(const char *file, struct fault *fault);

/*
 * signals.c: from now on signals go to the command. One that cannot reach it, or that finds the
 * output stuck, gives up the directory and ends this process. Call it before any other thread is
 * made.
 */
void run_signals_forward(void);

/* Nobody reads the output any more: the command gets SIGPIPE, and is killed if it lives on. */
void run_signals_break_pipe(void);

/* Around each write to STDOUT_FILENO or STDERR_FILENO. */
void run_signals_note_writing(int stream, bool is_writing);

/* If `status` says that a forwarded signal ended the command, it ends this process too. */
void run_signals_reraise(int status);

/*
 * streams.c: copies between the standard streams and the command's files. Other processes share the
 * former, so they stay in the mode they are in: each copy blocks, and needs its own thread.
 */

/* False if standard input is /dev/null, or cannot be read at all. */
bool run_streams_has_input(void);

/* Until standard input or the command ends. `file` is left open. */
bool run_streams_send_input(int file, struct fault *fault);

/* All of it, before the run. A pause gets a warning, and fails once it lasts `timeout_sec`. */
bool run_streams_gather_input(int file, int64_t timeout_sec, struct fault *fault);

/* Copies `file` to STDOUT_FILENO or STDERR_FILENO. A run that was lost or failed is no failure. */
bool run_streams_show_output(int file, int stream, bool is_for_ssh, struct fault *fault);
