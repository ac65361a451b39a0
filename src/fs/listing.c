/* Open directories, of the tree and of workspaces alike, and the rows of the tree's. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/node.h"
#include "miosafs/fs/parked.h"

#include <string.h>

struct row {
    uint64_t inode;
    mode_t mode;
    char name[];
};

/* An open directory is its link in fs->listings, whose data are its rows. */
GPtrArray *directory_rows(const struct fuse_file_info *file) {
    return ((GList *)(uintptr_t)file->fh)->data;
}

void directory_add_row(GPtrArray *rows, const char *name, uint64_t inode, mode_t mode) {
    size_t size = strlen(name) + 1;
    struct row *row = g_malloc(sizeof *row + size);
    row->inode = inode;
    row->mode = mode;
    memcpy(row->name, name, size);
    g_ptr_array_add(rows, row);
}

static void destroy(struct fs *fs, GList *directory) {
    g_ptr_array_unref(directory->data);
    g_queue_delete_link(&fs->listings, directory);
}

void directory_reply_open(fuse_req_t request) {
    struct fs *fs = fs_of(request);
    g_queue_push_tail(&fs->listings, g_ptr_array_new_with_free_func(g_free));
    if (fuse_reply_open(request, &(struct fuse_file_info){.fh = (uintptr_t)fs->listings.tail}) != 0)
        destroy(fs, fs->listings.tail);
}

void directory_release(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                       struct fuse_file_info *file) {
    destroy(fs_of(request), (GList *)(uintptr_t)file->fh);
    fuse_reply_err(request, 0);
}

void directories_release_all(struct fs *fs) {
    while (fs->listings.head)
        destroy(fs, fs->listings.head);
}

GArray *directory_reply_rows(fuse_req_t request, const struct directory_read *read,
                             void (*describe)(fuse_req_t request, fuse_ino_t directory,
                                              const char *name, struct fuse_entry_param *entry)) {
    GArray *given = g_array_new(FALSE, FALSE, sizeof(fuse_ino_t));
    char *reply = g_malloc(read->size);
    size_t used = 0;
    for (off_t i = read->offset; i >= 0 && i < read->rows->len; i++) {
        const struct row *row = read->rows->pdata[i];
        /* An entry whose `ino` is 0 gives the kernel no attributes. */
        struct fuse_entry_param entry = {.attr = {.st_ino = row->inode, .st_mode = row->mode}};
        if (read->is_plus && describe)
            describe(request, read->id, row->name, &entry);
        size_t left = read->size - used;
        size_t needed =
            read->is_plus
                ? fuse_add_direntry_plus(request, reply + used, left, row->name, &entry, i + 1)
                : fuse_add_direntry(request, reply + used, left, row->name, &entry.attr, i + 1);
        if (needed > left)
            break;
        used += needed;
        if (entry.ino)
            g_array_append_val(given, entry.ino);
    }
    if (fuse_reply_buf(request, reply, used) != 0)
        g_array_set_size(given, 0);
    g_free(reply);
    return given;
}

/* After a fault, the last known listing is shown. */
static void on_listed(struct parked *parked, const struct fault *fault) {
    if (fault)
        place_report(&node_of(parked->request, FUSE_ROOT_ID)->place, NULL, fault);
    directory_reply_open(parked_end(parked));
}

/* The waiting is done here, since the kernel locks a directory while it is read. */
void tree_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file G_GNUC_UNUSED) {
    static const struct parked_kind kind = {.size = sizeof(struct parked), .resume = on_listed};
    int code = place_check(&node_of(request, id)->place);
    if (code) {
        fuse_reply_err(request, code);
    } else if (id == FUSE_ROOT_ID) {
        struct parked *parked = parked_begin(request, &kind);
        account_refresh(fs_of(request)->account, FACTS_FRESH_MS, false, &parked->waiter);
    } else {
        directory_reply_open(request);
    }
}

static void fill(GPtrArray *rows, const struct node *node) {
    g_ptr_array_set_size(rows, 0);
    if (place_check(&node->place))
        return;
    directory_add_row(rows, ".", node->inode, S_IFDIR);
    directory_add_row(rows, "..", FUSE_ROOT_ID, S_IFDIR);
    g_autoptr(GArray) children = place_children(&node->place);
    for (guint i = 0; i < children->len; i++) {
        const struct place *child = &g_array_index(children, struct place, i);
        directory_add_row(rows, place_name(child), place_inode(child), place_mode(child));
    }
}

void tree_readdir(fuse_req_t request, const struct directory_read *read) {
    if (read->offset == 0)
        fill(read->rows, node_of(request, read->id));
    g_array_unref(directory_reply_rows(request, read, NULL));
}
