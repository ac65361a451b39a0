/* The directory in exec/ that one `miosafs run` owns. Any thread may use it. */
#pragma once

#include "miosafs/cli/client/client.h"

struct run_directory {
    const char *sandbox_path; /* for messages */
    int sandbox;              /* a descriptor, which outlasts a change of its name */
    char path[64];            /* exec/run-NAMESPACE-PID */
    GMutex lock;
    bool is_given_up;
};

/* It makes no directory yet. */
bool run_directory_init(struct run_directory *directory, const char *sandbox_path,
                        struct fault *fault);

/* Makes it, in place of any earlier one. */
bool run_directory_make(struct run_directory *directory, struct fault *fault);

/* Removes it for good, which kills the command. True for the first caller only. */
bool run_directory_give_up(struct run_directory *directory);

/* -1 on failure. */
int run_directory_open(const struct run_directory *directory, const char *file, int flags,
                       struct fault *fault);
bool run_directory_write(const struct run_directory *directory, const char *file, const char *text,
                         struct fault *fault);

/* NULL on failure. The caller frees it. */
char *run_directory_read(const struct run_directory *directory, const char *file);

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
enum run_progress run_directory_progress(const struct run_directory *directory);

/* Explains errno, after a call on `file` failed. Returns false. */
bool run_directory_fail(const struct run_directory *directory, const char *file,
                        struct fault *fault);
