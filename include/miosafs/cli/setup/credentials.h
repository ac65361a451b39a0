/* Which server to call, and with which key. No fault or warning from here holds a key. */
#pragma once

#include "miosafs/base/fault.h"

struct credentials {
    char *base_url; /* ends in /api/v1, no trailing slash */
    char *key;
    char *tenant;  /* or NULL */
    char *origin;  /* where the key came from, for messages: a path or MIOSA_API_KEY */
    char *profile; /* the key's, if it came from config.toml; else NULL */
};

struct credential_request {
    const char *url;                /* the SOURCE if it is a URL, else NULL */
    const char *key_file, *profile; /* options, or NULL */
    const char *file_key;           /* key already read from key_file, or NULL */
    const char *home;               /* holds .miosa/; may be NULL */
    char **environment;
};

/*
 * The key is the first of: key_file, MIOSA_API_KEY, config.toml, config.json. The URL is the first
 * of: `url`, MIOSA_BASE_URL, MIOSA_ENDPOINT, the config's, the service's. The config is read only
 * when it must supply the key or a profile is named, and its key goes to no URL but its own.
 *
 * Adds owned strings to `warnings`. On failure there is nothing to finish.
 */
bool credentials_resolve(const struct credential_request *request, struct credentials *credentials,
                         GPtrArray *warnings, struct fault *fault);
void credentials_finish(struct credentials *credentials);

/*
 * The key in a file, alone or as MIOSA_API_KEY=… among other variables; the caller frees it. On
 * NULL, the fault's code is the errno. `warnings` may be NULL.
 */
char *key_file_read(const char *path, GPtrArray *warnings, struct fault *fault);

/* The same by the rules of secret_file_read_without_links. */
char *key_file_read_without_links(const char *path, GPtrArray *warnings, struct fault *fault);
