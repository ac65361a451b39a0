/*
 * Calls on the mount's files, each on a thread, as any of them may block. All else in top runs on
 * GLib's main context, and so does `done`. Callers limit how many errands they have under way.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TOP_FILE_MAX (4 * 1024 * 1024)

struct top_result {
    int code; /* an errno, or 0 */
    /* What was read; or after a failure its reason, from the `errors` of that directory if it can.
     */
    const char *text;
    int descriptor; /* what top_hold opened, which is now the caller's */
};
typedef void top_done(void *subject, const struct top_result *result);

/* A file over TOP_FILE_MAX is cut after a whole line. */
void top_read(const char *directory, const char *name, top_done *done, void *subject);

/* `line` must last, and be harmless to repeat: Ctrl-Z interrupts the write. */
void top_write(const char *directory, const char *name, const char *line, top_done *done,
               void *subject);

/* Opens a stream without waiting for it, and closes it. */
void top_hold(const char *directory, const char *name, top_done *done, void *subject);
void top_release(int descriptor);

/* Reads what such a stream has now. `descriptor` may be released meanwhile. */
void top_drain(const char *directory, const char *name, int descriptor, top_done *done,
               void *subject);

/* Milliseconds on the monotonic clock; never 0. */
gint64 top_now(void);
