/* miosafs-local as a child of the daemon, which the source `local` mounts. */
#pragma once

#include "miosafs/base/fault.h"

struct local_server;

/* Each is called at most once, never before local_server_start returns, nor after the stop. */
struct local_server_events {
    /* The strings last until local_server_destroy. */
    void (*ready)(void *context, const char *url, const char *key);
    void (*ended)(void *context, const struct fault *fault);
    void *context;
};

/*
 * Starts the program that is beside this one, with its sandboxes in `state_dir`/local. If a server
 * still runs there for kept work, the child joins it and stands in for it.
 */
struct local_server *local_server_start(const char *state_dir,
                                        const struct local_server_events *events);

/*
 * It holds the loop until it has ended, or has said that it runs on for kept work. It is killed if
 * that takes too long. Both accept NULL.
 */
void local_server_stop(struct local_server *server);
void local_server_destroy(struct local_server *server);
