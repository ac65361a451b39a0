#include "node.h"

#include "cache.h"
#include "file.h"
#include "miosafs/core/workspace/links.h"
#include "request.h"
#include "walk.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/* Clear of the rest of the mount's inode numbers, and still exact in a double. */
#define FIRST_NUMBER ((uint64_t)1 << 52)
/* Under PATH_MAX, with room for the root and for a temporary name. */
#define PATH_BYTES_MAX 4000
#define BLOCK_SIZE 512
#define PREFERRED_IO_SIZE (128 * 1024)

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
    cache_forget(node);
    if (node->directory) {
        node_forget_listing(node);
        g_hash_table_unref(node->directory->children);
        g_free(node->directory->wanted);
        g_free(node->directory);
    }
    g_free(node->target);
    g_free(node->name);
    g_free(node);
}

static struct ws_node *allocate(struct workspace *workspace, const char *name, mode_t mode) {
    static uint64_t next_number = FIRST_NUMBER;
    struct timespec now = wall_clock();
    struct ws_node *node = g_new(struct ws_node, 1);
    *node = (struct ws_node){
        .workspace = workspace,
        .name = g_strdup(name),
        .number = next_number++,
        .stat = {.mode = mode, .atime = now, .mtime = now, .ctime = now},
    };
    cache_count();
    if (S_ISDIR(mode)) {
        node->directory = g_new0(struct ws_directory, 1);
        node->directory->children = g_hash_table_new(g_str_hash, g_str_equal);
    }
    return node;
}

struct ws_node *node_create(struct ws_node *parent, const char *name, mode_t mode) {
    struct ws_node *node = allocate(parent->workspace, name, mode);
    node->parent = parent;
    return ws_hold(node);
}

struct ws_node *node_add_child(struct ws_node *parent, const char *name, mode_t mode) {
    struct ws_node *node = allocate(parent->workspace, name, mode);
    node->parent = parent;
    node_attach(node);
    return node;
}

struct ws_node *ws_create(struct sandbox *sandbox, enum file_tree tree,
                          void (*released)(void *context, struct ws_node *root), void *context) {
    struct workspace *workspace = g_new(struct workspace, 1);
    *workspace = (struct workspace){
        .sandbox = sandbox_ref(sandbox),
        .root = allocate(workspace, ".", S_IFDIR | 0755),
        .tree = tree,
        .watched = g_hash_table_new(NULL, NULL),
        .fetches_ahead = g_hash_table_new(NULL, NULL),
        .released = released,
        .context = context,
        .staged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    workspace->root->attached = true;
    return ws_hold(workspace->root);
}

void ws_stop(struct ws_node *root) {
    struct workspace *workspace = ws_hold(root)->workspace;
    workspace->stopping = true;
    walk_end(workspace);
    requests_cancel_all(workspace);
    files_drop_idle(workspace, 0);
    ws_release(root);
}

static void destroy_workspace(struct workspace *workspace) {
    workspace->released(workspace->context, workspace->root);
    if (workspace->link)
        workspace->link->listen(workspace->sandbox, workspace->tree, NULL, NULL);
    destroy_node(workspace->root);
    g_hash_table_unref(workspace->watched);
    g_hash_table_unref(workspace->fetches_ahead);
    g_hash_table_unref(workspace->staged);
    sandbox_unref(workspace->sandbox);
    g_free(workspace);
}

const struct file_ops *workspace_files(struct workspace *workspace) {
    const struct file_ops *files =
        guest_of(workspace->sandbox)->files(workspace->sandbox, workspace->tree);
    if (files->link && !workspace->link) {
        workspace->link = files->link;
        files->link->listen(workspace->sandbox, workspace->tree, workspace_on_changed, workspace);
    }
    return files;
}

enum link_health workspace_use(const struct workspace *workspace) {
    return workspace->link ? workspace->link->use(workspace->sandbox, workspace->tree)
                           : FILES_UNLINKED;
}

void workspace_note_change(const struct workspace *workspace) {
    workspace->sandbox->files_expired_ticks[!workspace->tree] = workspace_now(workspace).tick;
}

struct ws_node *ws_hold(struct ws_node *node) {
    for (struct ws_node *each = node; each && each->holds++ == 0;)
        each = each->parent;
    return node;
}

void ws_release(struct ws_node *node) {
    while (node && --node->holds == 0) {
        struct ws_node *parent = node->parent;
        if (!parent)
            destroy_workspace(node->workspace);
        else if (!node->attached)
            destroy_node(node);
        else
            cache_note_released(parent);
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

static bool same_time(struct timespec first, struct timespec second) {
    return first.tv_sec == second.tv_sec && first.tv_nsec == second.tv_nsec;
}

static void expire_all_below(void *name G_GNUC_UNUSED, void *child, void *unused G_GNUC_UNUSED) {
    struct ws_node *node = child;
    if (!node->directory)
        return;
    node_expire_listing(node);
    g_hash_table_foreach(ws_children(node), expire_all_below, NULL);
}

void node_learn(struct ws_node *node, const struct guest_stat *stat) {
    const struct guest_stat *old = &node->stat;
    if (old->inode && old->inode != stat->inode &&
        node->workspace->link) /* the watches are on others */
        expire_all_below(NULL, node, NULL);
    if (node->in_flux || stat->size != old->size || stat->inode != old->inode ||
        !same_time(stat->mtime, old->mtime) || !same_time(stat->ctime, old->ctime))
        node->version++;
    /* With whole seconds, a second change may look like none. */
    node->in_flux = stat->ctime.tv_nsec == 0 || stat->is_racy;
    bool is_generated = stat->is_generated || (node->directory && old->is_generated);
    node->stat = *stat;
    node->stat.is_generated = is_generated;
    node->unborn = false;
}

void node_learn_change(struct ws_node *node, const struct inventory *inventory) {
    if (!inventory) {
        node->parent->stat.mtime = node->parent->stat.ctime = node->stat.ctime = wall_clock();
        node->unborn = false;
        return;
    }
    node_learn(node->parent ? node->parent : node, &inventory->self);
    const struct inventory_entry *entry = g_hash_table_lookup(inventory->entries, node->name);
    node->unborn = false;
    if (entry && (entry->stat.mode & S_IFMT) == (node->stat.mode & S_IFMT))
        node_learn(node, &entry->stat);
    else if (node->parent)
        node_doubt(node);
}

void node_expire_listing(struct ws_node *directory) {
    directory->directory->expired_tick = workspace_now(directory->workspace).tick;
}

void node_doubt(struct ws_node *node) {
    node->in_flux = true;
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

char *node_guest_path(const struct ws_node *node) {
    g_autofree char *path = node_path(node);
    return g_strconcat(ws_tree(node) == TREE_ROOTFS ? "" : GUEST_ROOT, path, NULL);
}

struct stat ws_stat(const struct ws_node *node) {
    struct guest_stat known = node->stat;
    if (node->file)
        file_amend_stat(node, &known);
    /* The kernel itself opens a FIFO or a device, on this machine. It refuses to open a socket. */
    bool is_plain = S_ISREG(known.mode) || S_ISDIR(known.mode) || S_ISLNK(known.mode);
    return (struct stat){
        .st_ino = node->number,
        .st_mode =
            (is_plain ? known.mode & S_IFMT : S_IFSOCK) | (known.mode & (ACCESSPERMS | S_ISVTX)),
        .st_nlink = node->attached, /* 1 on a directory means `not counted` */
        .st_size = known.size,
        .st_blocks = (known.size + BLOCK_SIZE - 1) / BLOCK_SIZE,
        .st_blksize = PREFERRED_IO_SIZE,
        .st_atim = known.atime,
        .st_mtim = known.mtime,
        .st_ctim = known.ctime,
    };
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

bool ws_is_on_channel(const struct ws_node *node) {
    return workspace_files(node->workspace)->link != NULL;
}

bool ws_is_generated(const struct ws_node *node) {
    return node->stat.is_generated;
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

char *ws_read_link(struct ws_node *link, struct fault *fault) {
    if (!node_is_reachable(link, fault))
        return NULL;
    size_t depth = 0;
    for (const struct ws_node *above = link->parent; above->parent; above = above->parent)
        depth++;
    char *target = link_confine_target(link->target, depth,
                                       ws_tree(link) == TREE_ROOTFS ? LINK_IN_ROOTFS
                                       : ws_is_on_channel(link)     ? LINK_IN_WORKSPACE
                                                                    : LINK_WITHOUT_ROOTFS);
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

const char *state_dir_of(const struct ws_node *node) {
    return ws_sandbox(node)->account->settings.state_dir;
}
