/* The connection to one account. Everything in this layer runs on the loop's thread. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>

struct api;
struct proxy_rules;

/* Borrowed for the life of the api, but for `key`, which is copied. */
struct api_config {
    const char *base_url; /* ends in /api/v1 */
    const char *key;
    const char *key_origin; /* where the key came from, for messages */
    const char *tenant;     /* or NULL */
    const char *ca_file;    /* replaces the system's trust; or NULL */
    const struct proxy_rules *proxies;
    int64_t timeout_ms;
    int64_t keepalive_ms;
    char *(*reread_key)(void *context); /* optional; NULL keeps the key in use */
    void *context;
};

enum link_state {
    LINK_UP,
    LINK_DOWN,
    LINK_KEY_REFUSED
};

struct api_status {
    enum link_state link;
    const struct fault *outage; /* while the link is down */
    bool is_abandoned;          /* it will not come back */
    int64_t rate_limit;         /* 0 until the service has named one */
    int64_t rate_remaining;
    bool only_reserve_left;
    bool has_spare; /* work that nobody waits for may send a request */
    uint64_t requests;
};

struct api *api_create(const struct api_config *config);

/* Cancels every call and makes later ones fail. The loop must then run dry before api_destroy. */
void api_stop(struct api *api);
void api_destroy(struct api *api);

/* The server is gone for good: every call fails with `fault`, and nothing more is sent. */
void api_abandon(struct api *api, const struct fault *fault);

/*
 * A connection has been silent since then, so those that were made earlier may have died with it.
 * None of them takes another request, and reads that wait on one are sent again.
 */
void api_doubt_connections(struct api *api, int64_t silent_since);

struct api_status api_status(const struct api *api);
