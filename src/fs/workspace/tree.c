/* The nodes that the kernel knows, and the answers that all operations share. */
#include "private.h"

struct workspace_tree *workspace_tree_create(struct fs *fs) {
    struct workspace_tree *tree = g_new(struct workspace_tree, 1);
    *tree = (struct workspace_tree){
        .fs = fs,
        .roots = g_hash_table_new(NULL, NULL),
        .lookups = g_hash_table_new(NULL, NULL),
    };
    return tree;
}

void workspace_tree_stop(struct workspace_tree *tree) {
    g_autoptr(GList) roots = g_hash_table_get_values(tree->roots);
    for (const GList *link = roots; link; link = link->next)
        ws_stop(link->data);
    workspace_close_files(tree);
    workspace_close_directories(tree);
    g_list_free_full(g_hash_table_get_keys(tree->lookups), (GDestroyNotify)ws_release);
    g_hash_table_remove_all(tree->lookups);
}

void workspace_tree_destroy(struct workspace_tree *tree) {
    g_hash_table_unref(tree->lookups);
    g_hash_table_unref(tree->roots);
    g_free(tree);
}

static void remember(struct workspace_tree *tree, struct ws_node *node) {
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(tree->lookups, node));
    g_hash_table_insert(tree->lookups, count ? node : ws_hold(node), GSIZE_TO_POINTER(count + 1));
}

static void forget(struct workspace_tree *tree, struct ws_node *node, uint64_t lookups) {
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(tree->lookups, node));
    if (count > lookups)
        g_hash_table_insert(tree->lookups, node, GSIZE_TO_POINTER(count - lookups));
    else if (g_hash_table_remove(tree->lookups, node))
        ws_release(node);
}

static struct stat attributes_of(fuse_req_t request, const struct ws_node *node) {
    struct stat attributes = ws_stat(node);
    attributes.st_uid = fs_of(request)->settings.uid;
    attributes.st_gid = fs_of(request)->settings.gid;
    return attributes;
}

bool workspace_reply_entry(fuse_req_t request, struct ws_node *node,
                           const struct fuse_file_info *file) {
    struct workspace_tree *tree = fs_of(request)->workspaces;
    struct fuse_entry_param entry = {
        .ino = (uintptr_t)node | WORKSPACE_NODE_BIT,
        .attr = attributes_of(request, node),
    };
    if ((file ? fuse_reply_create(request, &entry, file) : fuse_reply_entry(request, &entry)) != 0)
        return false;
    remember(tree, node);
    return true;
}

void workspace_reply_attributes(fuse_req_t request, const struct ws_node *node) {
    struct stat attributes = attributes_of(request, node);
    fuse_reply_attr(request, &attributes, 0);
}

void workspace_refuse(fuse_req_t request, struct ws_node *node, const char *name, int code,
                      const char *cause, const char *cure) {
    struct fault fault;
    fault_set(&fault, code, cure, "%s", cause);
    ws_report(node, name, &fault);
    fuse_reply_err(request, code);
}

void workspace_resume_plainly(struct parked *parked, const struct fault *fault) {
    fuse_reply_err(parked_end(parked), fault ? fault->code : 0);
}

static void on_released(void *context, struct sandbox *sandbox) {
    const struct workspace_tree *tree = context;
    g_hash_table_remove(tree->roots, sandbox);
}

void workspace_reply_root(fuse_req_t request, struct sandbox *sandbox) {
    struct workspace_tree *tree = fs_of(request)->workspaces;
    struct ws_node *root = ws_hold(g_hash_table_lookup(tree->roots, sandbox));
    if (!root) {
        root = ws_create(sandbox, on_released, tree);
        g_hash_table_insert(tree->roots, sandbox, root);
    }
    workspace_reply_entry(request, root, NULL);
    ws_release(root);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups) {
    forget(fs_of(request)->workspaces, workspace_node(id), lookups);
    fuse_reply_none(request);
}

/* A change to a directory has reached the guest by the time that it is answered. */
static void on_fsyncdir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                        int data_only G_GNUC_UNUSED, struct fuse_file_info *file G_GNUC_UNUSED) {
    fuse_reply_err(request, 0);
}

const struct fuse_lowlevel_ops workspace_operations = {
    .lookup = workspace_lookup,
    .forget = on_forget,
    .getattr = workspace_getattr,
    .setattr = workspace_setattr,
    .access = workspace_access,
    .readlink = workspace_readlink,
    .mknod = workspace_mknod,
    .mkdir = workspace_mkdir,
    .unlink = workspace_remove,
    .rmdir = workspace_remove,
    .symlink = workspace_symlink,
    .rename = workspace_rename,
    .link = workspace_link,
    .create = workspace_create,
    .open = workspace_open,
    .read = workspace_read,
    .write = workspace_write,
    .flush = workspace_flush,
    .fsync = workspace_fsync,
    .release = workspace_release,
    .opendir = workspace_opendir,
    .readdir = workspace_readdir,
    .releasedir = workspace_releasedir,
    .fsyncdir = on_fsyncdir,
};
