/*
 * One request to a guest. It waits for earlier errands that could change what its paths mean, then
 * for proof that the sandbox is running, then for the rate budget.
 */
#pragma once

#include "miosafs/core/guest.h"
#include "node.h"

#define CLAIMS_MAX 12

struct claim {
    struct ws_node *node; /* held for the errand; NULL ends the list */
    enum claim_kind {
        CLAIM_READ,   /* its content */
        CLAIM_LIST,   /* its children */
        CLAIM_CHANGE, /* it is made or altered */
        CLAIM_MOVE,   /* its path, and every path below, ends */
    } kind;
};

struct errand;

struct errand_result {
    const struct fault *fault; /* NULL on success */
    bool may_have_acted;
    const struct inventory *inventory; /* a script's first; else NULL */
    GPtrArray *inventories;            /* all of them */
    struct moment sent;
};

struct errand_plan {
    struct claim claims[CLAIMS_MAX];
    bool reserved;

    /* Calls one of the four functions below. It is called again if nothing could be sent. */
    void (*send)(void *context, struct errand *errand);

    /* Called once, never before errand_start returns. */
    void (*done)(void *context, const struct errand_result *result);
    void *context;
};

/* The handle is valid until `done`. */
struct errand *errand_start(struct workspace *workspace, const struct errand_plan *plan);

/* Takes `script`, which prints inventories. `bytes` is how much it may have to copy. */
void errand_run(struct errand *errand, GString *script, int64_t bytes);
void errand_download(struct errand *errand, const char *path, int fd);
void errand_upload(struct errand *errand, const char *path, int fd, int64_t offset, int64_t size);

/* Ends it without a request. A NULL fault is success. */
void errand_skip(struct errand *errand, const struct fault *fault);

/* Ends it with ECANCELED, unless its script is already on its way. Accepts NULL. */
void errand_cancel(struct errand *errand);
void errands_cancel_all(struct workspace *workspace);

bool errand_was_sent(const struct errand *errand, struct moment *sent);
