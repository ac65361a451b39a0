/* What becomes of a terminal when its user leaves. */
#pragma once

#include <stdbool.h>

/* Without this, leave_terminal does nothing. */
void leave_prepare(const char *directory, bool is_fresh);

/*
 * Writes `stay` for a fresh terminal, unless its shell is known to be in the foreground. Says on
 * stderr how to come back to one that runs on. Safe in a signal handler; call it before `data` is
 * closed.
 */
void leave_terminal(void);
