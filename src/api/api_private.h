/* What the files of this layer share. */
#pragma once

#include "miosafs/api/budget.h"
#include "miosafs/api/calls.h"
#include "miosafs/base/trace.h"
#include "retry.h"

/* Whether the service can be reached. While it cannot, only `check` is sent. */
struct link {
    enum link_state state;
    struct fault outage;
    bool abandoned;
    int64_t heard_at, checked_at;
    int64_t backoff_ms;
    struct api_call *check;
    struct timer recheck;
};

struct api {
    struct api_config config;
    GUri *base;
    char *key;
    int64_t key_read_at;
    struct budget budget;
    struct link link;
    struct transport *transport;
    struct socket_context *socket_context; /* made for the first terminal */
    GQueue calls;
    uint64_t requests;
    unsigned last_serial; /* calls and sockets are numbered for the trace */
    int64_t next_close_us;
};

/* Reads the key's file again, at most once a second unless `now`. */
void api_refresh_key(struct api *api, bool now);

void link_heard(struct api *api, long http_status);
void link_lost(struct api *api, const struct fault *fault);

/* Something failed that may be one sandbox's trouble: asks the service whether it is all. */
void link_check(struct api *api);

/* The one call that is sent during an outage, and then it is not retried. */
struct api_call *api_check_link(struct api *api, const struct api_terms *terms);

void fault_set_rate_limited(struct fault *fault);

/* Neither library tells this apart from a network failure. True if it set the fault. */
bool fault_set_if_out_of_descriptors(struct fault *fault);
