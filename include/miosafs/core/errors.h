/* The content of an `errors` file: the latest failures and notes, newest last. */
#pragma once

#include "miosafs/base/fault.h"

#define ERROR_LINES_MAX 64

/* Zero it. */
struct error_log {
    GQueue lines;
};

/* One line, with its newline, whatever the texts hold. The caller unrefs it. */
GBytes *error_line(const char *path, const struct fault *fault);

void error_log_add(struct error_log *log, GBytes *line);
GBytes *error_log_text(const struct error_log *log);
void error_log_finish(struct error_log *log);
