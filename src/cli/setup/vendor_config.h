/* The account that one of the vendor's two CLIs has saved under ~/.miosa. */
#pragma once

#include "miosafs/base/fault.h"

/* All NULL if there is no config file. */
struct vendor_config {
    char *path;
    char *profile; /* the one that was read from config.toml, or NULL */
    char *key;     /* or NULL */
    char *url;     /* as written, or NULL for the service's own */
};

/*
 * Reads `profile` from config.toml, or its active profile if that is NULL. If the default profile
 * has no key, reads config.json instead. An unknown profile is an error. `config` starts zeroed,
 * and is to be finished whatever the result.
 */
bool vendor_config_read(const char *home, const char *profile, struct vendor_config *config,
                        GPtrArray *warnings, struct fault *fault);
void vendor_config_finish(struct vendor_config *config);
