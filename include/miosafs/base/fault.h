/* A failure as the user meets it: an errno, and the words for its line in `errors`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Longer texts are cut. No field ever holds a key, a token or an `env` value that is secret. */
struct fault {
    int code; /* an errno; 0 in a note, which explains without failing */
    char cause[320];
    char cure[256];
    char request_id[80];
};

/* Fills `fault` and returns false, so that a failing function can end in `return fault_set(…)`. */
bool fault_set(struct fault *fault, int code, const char *cure, const char *cause_format, ...)
    G_GNUC_PRINTF(4, 5);

/* The same for a failed call on this machine's disk: the cause is "`action`: strerror(code)". */
bool fault_set_disk(struct fault *fault, int code, const char *action);

/* For work that failed, yet may have been done: repeating it blindly could do it twice. */
void fault_doubt_outcome(struct fault *fault);

/* The errno that a GLib file function reported; EIO for any other error. */
int fault_errno_of(const GError *error);
