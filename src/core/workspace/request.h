/*
 * One call to the back end, about a node. Requests leave in the order of their starts, but one
 * waits while a rename could change what its paths mean, or the other tree has changes under way.
 */
#pragma once

#include "node.h"

struct ws_request;
typedef void request_done(struct ws_request *request, const struct file_result *result);

/*
 * It is started at most once, and is then answered exactly once: by the back end if it is SENT, and
 * by its own timer if it is FAILING. While it is BLOCKED, it is in its workspace's `blocked`.
 */
struct ws_request {
    struct file_call call;
    struct ws_node *node;        /* held; it gives the path, and learns from the answer */
    struct ws_node *destination; /* held; it gives the target of a rename or a link; or NULL */
    struct ws_file *file, *other_file; /* each is referenced, and gives a handle; or NULL */

    /* A name that it changes, in the directory that it is in now. */
    struct ws_name_change {
        struct ws_node *directory;
        char *name;
    } names[2];

    request_done *done; /* optional; never called before request_start returns */
    void *context;
    struct ws_call *caller; /* NULL if nobody waits for it */
    bool is_journaled;
    bool awaits_other_tree;   /* the other tree's changes that were under way at its start */
    bool is_awaited_by_guest; /* later work there waits for it, as for a change */

    enum {
        REQUEST_NEW,
        REQUEST_BLOCKED,
        REQUEST_SENT,
        REQUEST_FAILING,
    } state;
    uint64_t asked;
    char *path, *target;
    struct change_ticket *ticket; /* `done` may take it over */
    struct timer failing;
    GList link;
};

/* The operation's paths, tree and handles are filled in as it leaves. Valid until `done`. */
struct ws_request *request_create(struct ws_node *node, struct file_op op, request_done *done);
void request_name(struct ws_request *request, const struct ws_node *node);
void request_start(struct ws_request *request);

/* For one that is never started. */
void request_destroy(struct ws_request *request);

void request_cancel(struct ws_request *request);
bool request_would_wait(const struct ws_request *request);
void request_fill_paths(struct ws_request *request);

/* Between two names of one file, a rename succeeds and leaves both. */
bool request_renames_onto_itself(const struct ws_request *rename);

/* Whether a read or a listing is under way that is no guess of a walk's. */
bool requests_have_reader(const struct workspace *workspace);
