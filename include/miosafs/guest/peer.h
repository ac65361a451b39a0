/* The holder's side of a connection: a bridge, and the service's terminal that it hands over. */
#pragma once

#include <stdbool.h>

/* Takes the bridge's socket. */
void peer_accept(int socket);

/* Sends what is due, as far as each terminal takes it. */
void peers_flush(void);

bool peers_remain(void);
