/* Why a request was not served, as its HTTP reply will say it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct refusal {
    unsigned status;
    const char *code; /* a literal */
    char message[400];
};

/* Fills `refusal` and returns false, so that a failing function can end in `return refuse(…)`. */
bool refuse(struct refusal *refusal, unsigned status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* The same for a failure of this machine: a 500 that says "`action`: strerror(code)". */
bool refuse_errno(struct refusal *refusal, int code, const char *action);
