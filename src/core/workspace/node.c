#include "node.h"

#include "file.h"
#include "miosafs/base/links.h"
#include "miosafs/core/guest/guest.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

/* Under PATH_MAX, with room for the root. */
#define PATH_BYTES_MAX 4000

struct timespec wall_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

struct moment workspace_now(const struct workspace *workspace) {
    return (struct moment){++workspace->sandbox->account->ticks, clock_ms()};
}

static void destroy_node(struct ws_node *node);

void node_forget_listing(struct ws_node *node) {
    GHashTableIter children;
    g_hash_table_iter_init(&children, ws_children(node));
    for (void *child; g_hash_table_iter_next(&children, NULL, &child);) {
        if (((struct ws_node *)child)->holds > 0)
            continue;
        g_hash_table_iter_remove(&children);
        destroy_node(child);
    }
    node->directory->listed.tick = 0;
    node_watch(node, 0);
}

static void destroy_node(struct ws_node *node) {
    assert(node->holds == 0 && !node->opens && !node->pending && node->renames == 0);
    cache_forget(node);
    node_forget_inode(node);
    if (node->directory) {
        node_forget_listing(node);
        assert(g_hash_table_size(node->directory->children) == 0);
        g_hash_table_unref(node->directory->children);
        g_clear_pointer(&node->directory->changing, g_hash_table_unref);
        g_clear_pointer(&node->directory->failed, g_hash_table_unref);
        g_free(node->directory->wanted);
        g_free(node->directory);
    }
    g_free(node->shown);
    g_free(node->target);
    g_free(node->name);
    g_free(node);
}

static struct ws_node *allocate(struct workspace *workspace, struct ws_node *parent,
                                const char *name, mode_t mode) {
    static uint64_t last_id;
    struct timespec now = wall_clock();
    struct ws_node *node = g_new(struct ws_node, 1);
    *node = (struct ws_node){
        .workspace = workspace,
        .parent = parent,
        .name = g_strdup(name),
        .id = ++last_id,
        .next_alias = node,
        .stat = {mode, 1, .atime = now, .mtime = now, .ctime = now, .traits = traits_of_own(mode)},
    };
    cache_count();
    if (S_ISDIR(mode)) {
        node->directory = g_new0(struct ws_directory, 1);
        node->directory->children = g_hash_table_new(g_str_hash, g_str_equal);
    }
    return node;
}

struct ws_node *node_create(struct ws_node *parent, const char *name, mode_t mode) {
    return ws_hold(allocate(parent->workspace, parent, name, mode));
}

struct ws_node *node_add_child(struct ws_node *parent, const char *name, mode_t mode) {
    struct ws_node *node = allocate(parent->workspace, parent, name, mode);
    node_attach(node);
    return node;
}

struct ws_node *ws_create(struct sandbox *sandbox, enum file_tree tree,
                          void (*released)(void *context, struct ws_node *root), void *context) {
    struct workspace *workspace = g_new(struct workspace, 1);
    *workspace = (struct workspace){
        .sandbox = sandbox_ref(sandbox),
        .root = allocate(workspace, NULL, ".", S_IFDIR | 0755),
        .tree = tree,
        .watched = g_hash_table_new(NULL, NULL),
        .prefetches = g_hash_table_new(NULL, NULL),
        .released = released,
        .context = context,
        .inodes = g_hash_table_new(NULL, NULL),
        .listener = {workspace_on_report, workspace_on_lost, workspace_on_flush},
        .watch_epoch = 1,
    };
    *files_listener(sandbox, tree) = &workspace->listener;
    workspace->root->attached = true;
    return ws_hold(workspace->root);
}

void ws_stop(struct ws_node *root) {
    struct workspace *workspace = ws_hold(root)->workspace;
    workspace->stopping = true;
    walk_end(workspace);
    ws_release(root);
}

static void destroy_workspace(struct workspace *workspace) {
    assert(!workspace->files.head && !workspace->deferred.head && !workspace->blocked.head);
    assert(!workspace->journal && !workspace->walk);
    assert(workspace->unanswered_size == 0 && workspace->reads_under_way == 0);
    workspace->released(workspace->context, workspace->root);
    *files_listener(workspace->sandbox, workspace->tree) = NULL;
    destroy_node(workspace->root);
    assert(g_hash_table_size(workspace->watched) == 0);
    g_hash_table_unref(workspace->watched);
    g_hash_table_unref(workspace->prefetches);
    g_hash_table_unref(workspace->inodes);
    sandbox_unref(workspace->sandbox);
    g_free(workspace);
}

const struct file_backend *workspace_backend(const struct workspace *workspace) {
    return guest_files(workspace->sandbox, workspace->tree);
}

bool workspace_can(const struct workspace *workspace, enum file_ability ability) {
    return workspace_backend(workspace)->abilities & ability;
}

enum file_connection workspace_use(const struct workspace *workspace) {
    const struct file_backend *backend = sandbox_is_running(workspace->sandbox, &(struct fault){0})
                                             ? workspace_backend(workspace)
                                             : NULL;
    return backend && backend->use ? backend->use(workspace->sandbox, workspace->tree)
                                   : FILES_DISCONNECTED;
}

int64_t workspace_window(const struct workspace *workspace) {
    const struct file_backend *backend = workspace_backend(workspace);
    return backend->window ? backend->window(workspace->sandbox, workspace->tree) : INT32_MAX;
}

struct ws_node *ws_hold(struct ws_node *node) {
    for (struct ws_node *each = node; each && each->holds++ == 0;)
        each = each->parent;
    return node;
}

void ws_release(struct ws_node *node) {
    assert(!node || node->holds > 0);
    while (node && --node->holds == 0) {
        struct ws_node *parent = node->parent;
        if (!parent)
            destroy_workspace(node->workspace);
        else if (!node->attached)
            destroy_node(node);
        else
            cache_note_released(parent);
        assert(!parent || parent->holds > 0);
        node = parent;
    }
}

void node_attach(struct ws_node *node) {
    struct ws_node *old = ws_child(node->parent, node->name);
    if (old)
        node_detach(old);
    g_hash_table_insert(node->parent->directory->children, node->name, node);
    node->attached = true;
}

void node_detach(struct ws_node *node) {
    if (!node->attached)
        return;
    assert(ws_child(node->parent, node->name) == node);
    g_hash_table_remove(node->parent->directory->children, node->name);
    node->attached = false;
    if (node->holds == 0)
        destroy_node(node);
}

void node_move(struct ws_node *node, struct ws_node *parent, const char *name) {
    struct ws_node *old_parent = ws_hold(node)->parent;
    if (node->attached)
        g_hash_table_remove(ws_children(old_parent), node->name);
    g_free(node->name);
    node->name = g_strdup(name);
    node->parent = ws_hold(parent);
    node_attach(node);
    ws_release(old_parent);
    ws_release(node);
}

void node_begin_name_change(struct ws_node *node, const char *name) {
    GHashTable **changing = &node->directory->changing;
    if (!*changing)
        *changing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(*changing, name));
    g_hash_table_insert(*changing, g_strdup(name), GSIZE_TO_POINTER(count + 1));
}

void node_end_name_change(struct ws_node *node, const char *name) {
    GHashTable *changing = node->directory->changing;
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(changing, name));
    assert(count > 0);
    if (count > 1)
        g_hash_table_insert(changing, g_strdup(name), GSIZE_TO_POINTER(count - 1));
    else
        g_hash_table_remove(changing, name);
}

bool node_name_is_changing(const struct ws_node *node, const char *name) {
    return node->directory->changing && g_hash_table_contains(node->directory->changing, name);
}

void node_expire_listing(struct ws_node *directory) {
    directory->directory->expired_tick = workspace_now(directory->workspace).tick;
}

void node_invalidate(struct ws_node *node) {
    node_note_rewritten(node);
    node->learnt.tick = 0;
    node->watch_epoch = 0;
    if (node->directory)
        node_expire_listing(node);
    if (node->parent)
        node_expire_listing(node->parent);
}

bool node_is_within(const struct ws_node *node, const struct ws_node *ancestor) {
    while (node && node != ancestor)
        node = node->parent;
    return node != NULL;
}

bool node_is_reachable(const struct ws_node *node, struct fault *fault) {
    while (node && node->attached)
        node = node->parent;
    if (node && fault)
        fault_set(fault, ENOENT, "check the path", "it was moved or removed");
    return node == NULL;
}

char *node_path(const struct ws_node *node) {
    GString *path = g_string_new(NULL);
    for (; node->parent; node = node->parent)
        g_string_prepend_c(g_string_prepend(path, node->name), '/');
    return g_string_free(path, FALSE);
}

struct sandbox *ws_sandbox(const struct ws_node *node) {
    return node->workspace->sandbox;
}

enum file_tree ws_tree(const struct ws_node *node) {
    return node->workspace->tree;
}

const char *ws_name(const struct ws_node *node) {
    return node->name;
}

uint64_t ws_id(const struct ws_node *node) {
    return node->id;
}

bool ws_is_generated(const struct ws_node *node) {
    return node->stat.traits & TRAIT_GENERATED;
}

struct ws_node *ws_parent(const struct ws_node *node) {
    return node->parent;
}

GHashTable *ws_children(const struct ws_node *directory) {
    return directory->directory->children;
}

struct ws_node *ws_child(const struct ws_node *directory, const char *name) {
    return g_hash_table_lookup(ws_children(directory), name);
}

bool ws_name_fits(const struct ws_node *directory, const char *name) {
    size_t length = strlen(name);
    for (; directory->parent; directory = directory->parent)
        length += strlen(directory->name) + 1;
    return strlen(name) <= NAME_MAX && length <= PATH_BYTES_MAX;
}

void ws_admit_root(struct ws_node *directory) {
    directory->directory->admits_root = true;
}

char *ws_link_target(const struct ws_node *link) {
    if (!link->target || !node_is_reachable(link, NULL))
        return NULL;
    size_t depth = 0;
    for (const struct ws_node *above = link->parent; above->parent; above = above->parent)
        depth++;
    return link_confine_target(link->target, depth,
                               ws_tree(link) == TREE_ROOTFS ? LINK_IN_ROOTFS
                               : workspace_can(link->workspace, CAN_LEAVE_WORKSPACE)
                                   ? LINK_IN_WORKSPACE
                                   : LINK_WITHOUT_ROOTFS);
}

bool ws_link_depends_on_depth(const struct ws_node *link) {
    return !link->target || *link->target == '/' || strstr(link->target, "..");
}

char *ws_read_link(struct ws_node *link, struct fault *fault) {
    if (!node_is_reachable(link, fault))
        return NULL;
    char *target = ws_link_target(link);
    if (!target) {
        fault_set(fault, EPERM, "follow it with a command in exec/",
                  "the link could lead out of the workspace: %s", link->target);
        ws_report(link, NULL, fault);
    }
    return target;
}

void ws_report(struct ws_node *node, const char *name, const struct fault *fault) {
    if (fault->code == ECANCELED)
        return;
    g_autofree char *below = node_path(node);
    g_autofree char *path = g_strconcat(ws_tree(node) == TREE_ROOTFS ? "rootfs" : "workspace",
                                        below, name ? "/" : NULL, name, NULL);
    sandbox_report(ws_sandbox(node), path, fault);
}
