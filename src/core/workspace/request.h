/*
 * One request to a guest. It waits for earlier requests that could change what its paths mean, then
 * for proof that the sandbox is running, then for the rate budget.
 */
#pragma once

#include "miosafs/core/guest/guest.h"
#include "node.h"

#define CLAIMS_MAX 12

struct claim {
    struct ws_node *node; /* held for the request; NULL ends the list */
    enum claim_kind {
        CLAIM_READ,   /* its content */
        CLAIM_LIST,   /* its children */
        CLAIM_CHANGE, /* it is made or altered */
        CLAIM_MOVE,   /* its path, and every path below, ends */
    } kind;
};

struct ws_request;

struct request_result {
    const struct fault *fault; /* NULL on success */
    bool may_have_acted;
    const struct inventory *inventory; /* the first, or NULL */
    GPtrArray *inventories;            /* all of them */
    struct moment sent;
    bool is_behind; /* it has only been queued, and so has no inventory */
    GBytes *content;
    const struct statvfs *space;
};

struct request_spec {
    struct claim claims[CLAIMS_MAX];
    bool reserved;

    /* Calls request_send or request_skip. It is called again if nothing could be sent. */
    void (*send)(void *context, struct ws_request *request);

    /* Called once, never before request_start returns. */
    void (*done)(void *context, const struct request_result *result);
    void *context;
};

/* The handle is valid until `done`. */
struct ws_request *request_start(struct workspace *workspace, const struct request_spec *spec);

/* Fills in the operation's path and mode from `node`, and fails if no path leads to it. */
void request_send(struct ws_request *request, struct ws_node *node, struct file_op op);

/* Whether it failed only as it needs the channel, and the work can be done anew on the plain path.
 */
bool request_was_rerouted(const struct ws_node *node, const struct fault *fault);

/* Whether that download or store has to go through a staged file. */
bool request_needs_staging(const struct ws_node *node, struct file_op op);

/* Ends it without a request. A NULL fault is success. */
void request_skip(struct ws_request *request, const struct fault *fault);

/* Ends it with ECANCELED, unless it is a change that is already on its way. Accepts NULL. */
void request_cancel(struct ws_request *request);
void requests_cancel_all(struct workspace *workspace);

bool request_was_sent(const struct ws_request *request, struct moment *sent);
