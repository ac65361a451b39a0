/* The listening socket, and a thread for each connection. */
#pragma once

#include "miosafs/local/http/connection.h"

/* Listens on a free loopback port. */
bool http_start(http_handler *handler, struct local_error *error);
unsigned http_port(void);
