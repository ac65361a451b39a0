/* `reverse`, the only way by which a guest reaches this machine; and the table `reverses`. */
#pragma once

#include "miosafs/core/account/sandbox.h"
#include "miosafs/wire/socket.h"

/* A port on the loopback, or else a Unix socket. */
struct reverse_end {
    int port;
    char path[SOCKET_PATH_MAX + 1];
};

/*
 * `waiter` is woken once the guest listens; or at once if it sleeps, as it then will when it runs.
 * A port of 0 in the guest is any free one. With `tie`, the reverse ends when that list is woken.
 */
void reverse_add(struct sandbox *sandbox, const struct reverse_end *guest,
                 const struct reverse_end *local, struct waitlist *tie, struct waiter *waiter);

/* Its connections go on. */
void reverse_remove(struct sandbox *sandbox, const struct reverse_end *guest);

GBytes *reverses_text(struct sandbox *sandbox);
