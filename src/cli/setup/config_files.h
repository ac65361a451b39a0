/* The files that may hold a key. */
#pragma once

#include "miosafs/base/fault.h"

/*
 * secret_file.c. The UTF-8 text, without its BOM, of a regular file of at most 64 KiB; the caller
 * frees it. Never waits for a FIFO. If others can read the file, adds an owned string to
 * `warnings`, unless NULL.
 */
char *secret_file_read(const char *path, GPtrArray *warnings, struct fault *fault);

/* The same for root, on a path that another user may control: no symbolic link is followed. */
char *secret_file_read_without_links(const char *path, GPtrArray *warnings, struct fault *fault);

/* Checks that a key can go in an HTTP header. The fault names `origin`, never the key. */
bool key_check(const char *key, const char *origin, struct fault *fault);

/* vendor_config.c: what one of the vendor's two CLIs saved under ~/.miosa; all NULL if nothing. */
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
