/* forward.c listens, relay.c carries one accepted socket, and peer.c tells whose that is. */
#pragma once

#include "miosafs/core/ports/connection.h"
#include "miosafs/core/ports/ports.h"
#include "miosafs/wire/socket.h"

#include <sys/types.h>

/* Takes the socket and the connection. */
void relay_start(int fd, struct connection *connection);

/*
 * The user who holds the other end of a socket on the loopback or, for one that listens, itself.
 * False if the kernel cannot tell, as when that end is closed already.
 */
bool peer_find_user(int fd, uid_t *user);

/* Appends a `struct forwarded_port` for each. */
void forwards_list(struct sandbox *sandbox, GArray *ports);
