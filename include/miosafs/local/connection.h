/*
 * A client's socket, from one request to the next.
 *
 * libwebsockets 4.1 ends a URL at an encoded newline, hangs up at an encoded NUL, and offers no way
 * to see the original. So a connection reads each request line itself, and then lends a copy of its
 * socket to an exchange for the rest of that request.
 */
#pragma once

#include "miosafs/local/exchange.h"

/* Takes the socket over. Closes it if there are too many. */
void connection_start(const struct service *service, int socket);
