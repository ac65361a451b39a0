/* What becomes of a terminal that `miosafs attach` leaves while it runs. */
#pragma once

#include <stdbool.h>

/* Call it once, before anything can call leave_terminal. Without it, that does nothing. */
void leave_prepare(const char *directory, bool is_fresh);

/*
 * Writes `stay` for a fresh terminal, unless its shell is known to be in the foreground. Says on
 * stderr how to come back to one that runs on. Safe in a signal handler; call it before `data` is
 * closed.
 */
void leave_terminal(void);
