/*
 * How long the process lives. Its standard streams lead to the mount that it serves, and the end of
 * its input is the end of that mount. `signals` is readable after SIGTERM.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Greets the mount, and returns when the server should end. With a `kept_directory`, it outlives
 * the mount while a sandbox has records there, and serves each later mount that joins it.
 */
void lifetime_serve(const char *greeting, const char *kept_directory, int signals);

/* Connects to such a server by the socket in the store. Returns once it answers; or -1. */
int lifetime_join(int64_t deadline_ms);

/* Stands in for the server behind the connection. False if that left before the mount did. */
bool lifetime_forward(int server, int signals);
