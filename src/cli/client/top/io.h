/*
 * Calls on the mount's files, each on a thread, as any of them may block. All else in top runs on
 * GLib's main context, and so does `done`. Callers limit how many calls they have under way.
 */
#pragma once

#include "miosafs/cli/client/client.h"

struct top_result {
    int code;       /* an errno, or 0 */
    char *text;     /* what was read, or the reason for a failure */
    int descriptor; /* what top_open opened, which is now the caller's */
};
typedef void top_done(void *subject, const struct top_result *result);

void top_read(const char *directory, const char *name, top_done *done, void *subject);

/* `line` must last, and be harmless to repeat: Ctrl-Z interrupts the write. */
void top_write(const char *directory, const char *name, const char *line, top_done *done,
               void *subject);

/* Opens a stream without waiting for it, and closes it. */
void top_open(const char *directory, const char *name, top_done *done, void *subject);
void top_close(int descriptor);

/* Reads what such a stream has now. `descriptor` may be closed meanwhile. */
void top_drain(const char *directory, const char *name, int descriptor, top_done *done,
               void *subject);
