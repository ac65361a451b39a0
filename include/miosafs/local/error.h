/* Why a request was not served, as its HTTP reply will say it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct local_error {
    unsigned status;
    const char *code; /* a literal */
    char message[400];
};

/* Fills `error` and returns false, so that a failing function can end in `return refuse(…)`. */
bool refuse(struct local_error *error, unsigned status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* The same for a failure of this machine: a 500 that says "`action`: strerror(code)". */
bool refuse_errno(struct local_error *error, int code, const char *action);
