/* The Unix socket in the store by which a mount joins a server that has outlived the last one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For the holder of the store's lock. Returns a listener, or -1 with errno. */
int door_open(void);
void door_close(int listener); /* accepts -1 */

/* Returns a connection that may be given the key, or -1. A refused one is told why. */
int door_admit(int listener);

/* Returns a connection on which the server has begun to answer, or -1. */
int door_knock(int64_t deadline_ms);
