/* The content of an `errors` file: the latest failures and notes, newest last. */
#pragma once

#include "miosafs/base/fault.h"

#define ERROR_LINES_MAX 64

/* Zero it. */
struct error_log {
    GQueue lines;
    GBytes *late; /* the line that `status` shows as `last_error`, or NULL */
};

/* One line, with its newline, whatever the texts hold. The caller unrefs it. */
GBytes *error_line(const char *path, const struct fault *fault);

void error_log_add(struct error_log *log, GBytes *line);
GBytes *error_log_text(const struct error_log *log);
void error_log_finish(struct error_log *log);

/* The newest line is of a failure that no caller has heard of. */
void error_log_mark_late(struct error_log *log);
void error_log_clear_late(struct error_log *log);
void error_log_append_late(const struct error_log *log, GString *status);
