/* The tree of one workspace. */
#pragma once

#include "miosafs/core/workspace/workspace.h"

/* For a directory whose changes the guest does not report. */
#define LISTING_FRESH_MS 1500

struct workspace {
    struct sandbox *sandbox;
    struct ws_node *root;
    enum file_tree tree;
    void (*released)(void *context, struct ws_node *root);
    void *context;
    bool stopping;

    GQueue requests;        /* oldest first */
    struct moment answered; /* when the last call that succeeded was sent */
    GHashTable *staged;     /* names of our own files in /workspace → whether to be deleted */
    GQueue idle_files;      /* closed, but their copies may serve again */

    const struct link_ops *link; /* once it has used the channel */
    GHashTable *watched;         /* watch → directory */
    uint64_t heard_tick;         /* all changes before it have been reported */
    struct walk *walk;           /* or NULL */
    GHashTable *fetches_ahead;   /* by node */
    int64_t burst_at;
    int burst;
};

struct ws_directory {
    GHashTable *children;    /* name → node */
    struct moment listed;    /* the tick of the question, and the time of the answer */
    uint64_t expired_tick;   /* no listing asked for before it is fresh */
    struct refresh *refresh; /* the newest under way, or NULL */
    char *wanted;            /* the name last sought here */
    int64_t failed_at, used_at;
    bool admits_root;
    uint32_t watch; /* or 0 */
    GList link;     /* in the cache */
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
    bool in_flux; /* `stat` cannot vouch for the content */
    bool running_calls, was_fetched_ahead;

    /* For `write_behind`. */
    uint8_t generation;
    uint32_t pending, failed_at_s;

    struct guest_stat stat; /* as the guest last said */
    char *target;
    uint64_t version;               /* grows whenever the content may have changed */
    struct cached_content *content; /* or NULL */

    struct ws_directory *directory; /* or NULL */
    struct file *file;              /* or NULL */
    GQueue calls;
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

/* Learns of the node and its directory from the answer to a change; without one, it foresees. */
void node_learn_change(struct ws_node *node, const struct inventory *inventory);

/* What is known of it may be wrong: its directory is to be listed again. */
void node_doubt(struct ws_node *node);

void node_expire_listing(struct ws_node *directory);

/* Frees the children that are not held. */
void node_forget_listing(struct ws_node *directory);

/* refresh.c: the guest's watch on it, or 0 for none. */
void node_watch(struct ws_node *directory, uint32_t watch);
void workspace_on_changed(void *workspace, uint32_t watch);

/* Lists one that is reachable and has no listing under way. A failure gets no line in `errors`. */
void node_list_ahead(struct ws_node *directory, struct waiter *waiter);

bool node_is_within(const struct ws_node *node, const struct ws_node *ancestor);

/* Whether its path still leads to it. If not, `fault`, unless NULL, is ENOENT. */
bool node_is_reachable(const struct ws_node *node, struct fault *fault);

/* Empty for the root, else `/a/b`. The caller frees it. */
char *node_path(const struct ws_node *node);

/* The whole of it in the guest. The caller frees it. */
char *node_guest_path(const struct ws_node *node);

const struct file_ops *workspace_files(struct workspace *workspace);
enum link_health workspace_use(const struct workspace *workspace);

/* It has changed the guest's files, which the other tree may show too. */
void workspace_note_change(const struct workspace *workspace);

struct timespec wall_clock(void);
struct moment workspace_now(const struct workspace *workspace);
const char *state_dir_of(const struct ws_node *node);
