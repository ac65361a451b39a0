/* Work on one node, in steps. A node does one call at a time, in the order of their starts. */
#pragma once

#include "request.h"

struct ws_call;
typedef void call_step(struct ws_call *call, const struct fault *fault);

struct ws_call {
    struct ws_node *node;
    void (*run)(struct ws_call *call);
    bool must_run; /* even when nobody waits for it any more */
    bool begun;
    bool reported; /* its failure has a line in `errors` already */
    struct waitlist waiters;
    GList link;
    struct ws_request *request; /* optional: cancelled if the waiter leaves */
    call_step *after_load, *after_source, *after_change;
    int64_t room_needed;
    struct store *store; /* if that is the step under way */

    /* For finding and reading a source. */
    struct waiter fetched;
    uint64_t handle;
    bool keeps_inode;
    int64_t wanted, got;

    int access;
    bool appends, allocates, opens;
    int64_t offset, size;
    void *bytes; /* freed with the call */
    void *out;   /* the waiter's: valid only while it waits */
    struct file_attributes attributes;
};

/* Copies `call`. `waiter` may be NULL. */
void call_start(const struct ws_call *call, struct waiter *waiter);
void call_end(struct ws_call *call, const struct fault *fault);

/* Runs `work` off the loop, then `next` on it. Meanwhile nothing else touches the node's spool. */
void call_use_disk(struct ws_call *call, bool (*work)(struct ws_call *call, struct fault *fault),
                   call_step *next);
