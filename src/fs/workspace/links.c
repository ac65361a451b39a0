/* The targets of links, which the kernel caches. */
#include "private.h"

#include <string.h>

struct cached_target {
    uint64_t version;
    char *text; /* NULL until the kernel has read this version */
};

static void free_target(void *memory) {
    g_autofree struct cached_target *cached = memory;
    g_free(cached->text);
}

GHashTable *links_create_table(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, free_target);
}

static fuse_ino_t id_of(const struct ws_node *link, const struct cached_target *cached) {
    return workspace_id(link) | (cached->version << LINK_VERSION_SHIFT & LINK_VERSION_BITS);
}

void links_amend_entry(struct workspace_tree *tree, const struct ws_node *link,
                       struct fuse_entry_param *entry) {
    struct cached_target *cached = g_hash_table_lookup(tree->targets, link);
    g_autofree char *target = ws_link_target(link);
    /* After a rename of it or of a directory above, its old target could climb out of the mount. */
    if (ws_link_depends_on_depth(link))
        entry->entry_timeout = 0;
    if (!cached)
        return;
    if (cached->text && g_strcmp0(cached->text, target) != 0) {
        g_clear_pointer(&cached->text, g_free);
        cached->version++;
    }
    entry->ino = id_of(link, cached);
    entry->generation = cached->version; /* tells it from an id that has come round again */
}

/* Some kernels cut a cached target at the link's size, and a rewritten one is longer. */
void links_amend_size(const struct ws_node *link, struct stat *attributes) {
    g_autofree char *target = ws_link_target(link);
    if (target)
        attributes->st_size = (off_t)strlen(target);
}

static void note_target(struct workspace_tree *tree, fuse_ino_t id, const char *target) {
    struct ws_node *link = workspace_node(id);
    struct cached_target *cached = g_hash_table_lookup(tree->targets, link);
    if (!cached)
        g_hash_table_insert(tree->targets, link, cached = g_new0(struct cached_target, 1));
    if (id != id_of(link, cached)) /* no lookup gives that one any more */
        return;
    g_free(cached->text);
    cached->text = g_strdup(target);
}

void workspace_readlink(fuse_req_t request, fuse_ino_t id) {
    struct fault fault;
    g_autofree char *target = ws_read_link(workspace_node(id), &fault);
    if (!target) {
        fuse_reply_err(request, fault.code);
        return;
    }
    note_target(fs_of(request)->workspaces, id, target);
    fuse_reply_readlink(request, target);
}
