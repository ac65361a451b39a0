/* Checks each request's key, and gives it to its route's handler. */
#pragma once

#include "miosafs/local/error.h"

/* Starts the HTTP server. Returns its new key, or NULL. */
const char *router_start(struct local_error *error);
