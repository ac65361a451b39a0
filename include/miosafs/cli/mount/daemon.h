/* A mount's life on the loop: reach the server, check the key, list, mount, serve, clean up. */
#pragma once

#include "miosafs/cli/setup/setup.h"

#include <uv.h>

/* The account as a mount has it, with its api. `setup` and `url` must outlast them. */
struct account *daemon_create_account(const struct setup *setup, const char *url, const char *key);

/* Catches SIGHUP, SIGINT and SIGTERM. The handles get `data`, and do not keep the loop alive. */
#define ENDING_SIGNALS 3
void daemon_watch_signals(uv_signal_t handles[ENDING_SIGNALS], uv_signal_cb callback, void *data);
