/* Where messages go. Each is one line, whatever its text holds. */
#pragma once

#include "miosafs/base/fault.h"

/* Holds back GLib's messages until log_begin, so that a failed start says one line only. */
void log_init(void);

/* From now on GLib's and libfuse's messages go to syslog, or else to stderr. */
void log_begin(bool to_syslog);

/* Both go to stderr, or to syslog once that has begun. */
void log_failure(const struct fault *fault);
void log_warning(const char *text);

/* log_failure, for a function that then returns the exit status `status`. */
int log_exit(const struct fault *fault, int status);

/* Diverts stderr, which libfuse and fusermount3 write to, until log_release. */
struct captured_stderr {
    int original, copy;
};
struct captured_stderr log_capture(void);

/* The last line that was written meanwhile; may be empty. The caller frees it. */
char *log_release(struct captured_stderr captured);
