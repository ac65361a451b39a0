/*
 * How a bridge reaches the one holder. The usual way is a socket in the user's directory. That can
 * be removed, or have no place, so a bridge also looks for the holder's process, and signals it to
 * call back. No holder is started while one lives.
 */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>

/* The holder's side. The socket to accept on, or -1; EWOULDBLOCK means that there is another. */
int contact_listen(void);
bool contact_is_intact(void); /* the socket can still be found */
void contact_leave(void);

/* A connection to the bridge, if this SIGCHLD is one's call; else -1. */
int contact_call_back(const struct signalfd_siginfo *signal);

/* The bridge's side. A connection; or -1, and ESRCH if there is no holder. It waits only briefly.
 */
int contact_connect(void);
