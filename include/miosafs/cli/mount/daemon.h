/* A mount's life on the loop: reach the server, check the key, list, mount, serve, clean up. */
#pragma once

#include "miosafs/cli/setup/setup.h"

#include <uv.h>

/* local_server.c: miosafs-local as a child of the daemon, which the source `local` mounts. */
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

/* Returns the exit status. `parent` is a pipe that gets a byte once it is mounted, or -1. */
int daemon_run(const struct setup *setup, int parent);

/* The account as a mount has it, with its api. `setup` and `url` must outlast them. */
struct account *daemon_create_account(const struct setup *setup, const char *url, const char *key);

/* Either argument may be NULL. Run the loop dry between the two; the second also closes it. */
void daemon_stop_account(struct account *account, struct local_server *local);
void daemon_destroy_account(struct account *account, struct local_server *local);

/* Catches SIGHUP, SIGINT and SIGTERM. The handles get `data`, and do not keep the loop alive. */
#define ENDING_SIGNALS 3
void daemon_watch_signals(uv_signal_t handles[ENDING_SIGNALS], uv_signal_cb callback, void *data);

struct fs;

/*
 * mounting.c. Creates `fs` and mounts it, if the mount point still leads to the filesystem
 * `beneath`. Root is given up for good, whatever the result. If `fs` is set, it is to be stopped
 * and destroyed even after a failure.
 */
bool mounting_mount(const struct setup *setup, dev_t beneath, struct fs **fs, struct fault *fault);
