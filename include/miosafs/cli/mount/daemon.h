/* A mount's life on the loop: reach the server, check the key, list, mount, serve, clean up. */
#pragma once

#include "miosafs/cli/setup/setup.h"

/* The account as a mount has it, with its api. `setup` and `url` must outlast them. */
struct account *daemon_create_account(const struct setup *setup, const char *url, const char *key);
