/* The user's own terminal on stdin and stdout, lent to a remote one. Either may be no terminal. */
#pragma once

#include "miosafs/core/vt/size.h"

#include <poll.h>

/*
 * Enters raw mode. From here on, a signal that ends or suspends the process restores it first. One
 * that ends it then calls `clean_up`, in its handler.
 */
void console_take(void (*clean_up)(void));

/* Undoes raw mode, and the modes that the remote programs have left on. */
void console_restore(void);

/* poll(), which also returns, with EINTR and `resized` set, on a resize or after a suspension. */
int console_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms, bool *resized);

/* Clamped to what `resize` takes. False if there is no terminal, or it has no size. */
bool console_size(struct terminal_size *size);

/* Writes everything to stdout, or fails with errno set. */
bool console_write(const char *bytes, size_t size);
