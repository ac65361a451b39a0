/* The tree of one workspace. */
#pragma once

#include "miosafs/core/workspace.h"

/* The kernel caches nothing of a workspace, so this is the whole of the delay. */
#define LISTING_FRESH_MS 1500

struct moment {
    uint64_t tick; /* the account's; 0: never */
    int64_t at;
};

struct workspace {
    struct sandbox *sandbox;
    struct ws_node *root;
    void (*released)(void *context, struct sandbox *sandbox);
    void *context;
    bool stopping;

    GQueue errands;         /* oldest first */
    struct moment answered; /* when the last call that succeeded was sent */
    GHashTable *staged;     /* names of our own files in /workspace → whether to be deleted */
    GQueue idle_files;      /* closed, but their copies may serve again */
};

struct directory {
    GHashTable *children;    /* name → node */
    struct moment listed;    /* the tick of the question, and the time of the answer */
    uint64_t expired_tick;   /* no listing asked for before it is fresh */
    struct refresh *refresh; /* the newest under way, or NULL */
    char *wanted;            /* the name last sought here */
    int64_t failed_at;
};

/*
 * A held node holds its parent. An attached node belongs to its parent's `children`; a detached one
 * is freed with its last hold.
 */
struct ws_node {
    struct workspace *workspace;
    struct ws_node *parent;
    char *name;
    uint64_t number;
    size_t holds;
    bool attached;
    bool removed; /* through this mount, so that its unstored data is not missed */
    bool unborn;  /* made here, and not yet in the guest */

    struct guest_stat stat; /* as the guest last said */
    char *target;
    uint64_t version; /* grows whenever the content may have changed */
    bool in_flux;     /* `stat` cannot vouch for the content */

    struct directory *directory; /* or NULL */
    struct file *file;           /* or NULL */
    GQueue tasks;
    bool running_tasks;
};

/* Detached, and held once. */
struct ws_node *node_create(struct ws_node *parent, const char *name, mode_t mode);

/* Attached, and not held. */
struct ws_node *node_add_child(struct ws_node *parent, const char *name, mode_t mode);

/* Detaches whatever had the name. */
void node_attach(struct ws_node *node);
void node_detach(struct ws_node *node);
void node_move(struct ws_node *node, struct ws_node *parent, const char *name);

/* Takes the guest's word for its attributes. */
void node_learn(struct ws_node *node, const struct guest_stat *stat);

/* Learns of the node and its directory from the answer to a change. */
void node_learn_change(struct ws_node *node, const struct inventory *inventory);

/* What is known of it may be wrong: its directory is to be listed again. */
void node_doubt(struct ws_node *node);

void node_expire_listing(struct ws_node *directory);

bool node_is_within(const struct ws_node *node, const struct ws_node *ancestor);

/* Whether its path still leads to it. If not, `fault`, unless NULL, is ENOENT. */
bool node_is_reachable(const struct ws_node *node, struct fault *fault);

/* Empty for the root, else `/a/b`. The caller frees it. */
char *node_path(const struct ws_node *node);

struct timespec wall_clock(void);
struct moment workspace_now(const struct workspace *workspace);
const char *state_dir_of(const struct ws_node *node);
