/*
 * The HTTP server: libwebsockets on a libuv loop with a thread of its own. Handlers run on further
 * threads, so they simply block, and a slow peer holds back only its own command, file or terminal.
 */
#pragma once

#include "miosafs/local/refusal.h"

/* Listens on a free loopback port. `on_reply` runs after each handler, on the handler's thread. */
bool http_start(const char *key, void (*on_reply)(void), struct refusal *refusal);
unsigned http_port(void);
