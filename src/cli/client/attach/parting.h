/* What becomes of a terminal that `miosafs attach` leaves while it runs. */
#pragma once

#include <stdbool.h>

/* Call it once, before parting_leave can be. Without it, that does nothing. */
void parting_prepare(const char *directory, bool is_fresh);

/*
 * Has a fresh terminal stay, unless its shell is known to be in the foreground. Says on stderr how
 * to come back to one that runs on. Safe in a signal handler; call it before `data` is closed.
 */
void parting_leave(void);
