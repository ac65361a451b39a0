/* Reading a directory. Each open keeps the names as they were, however many reads it takes. */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/node.h"
#include "miosafs/fs/parked.h"

#include <errno.h>

struct row {
    char *name;
    uint64_t inode;
    mode_t mode;
};

struct open_directory {
    GArray *rows;
    GList link;
};

static void clear_row(void *row) {
    g_free(((struct row *)row)->name);
}

static void add_row(GArray *rows, const char *name, uint64_t inode, mode_t mode) {
    g_array_append_vals(rows, &(struct row){g_strdup(name), inode, mode}, 1);
}

static void fill(GArray *rows, const struct node *node) {
    g_array_set_size(rows, 0);
    if (place_check(&node->place))
        return;
    add_row(rows, ".", node->inode, S_IFDIR);
    add_row(rows, "..", FUSE_ROOT_ID, S_IFDIR);
    g_autoptr(GArray) children = place_children(&node->place);
    for (guint i = 0; i < children->len; i++) {
        const struct place *child = &g_array_index(children, struct place, i);
        add_row(rows, place_name(child), place_inode(child), place_mode(child));
    }
}

static void destroy(struct fs *fs, struct open_directory *directory) {
    g_queue_unlink(&fs->listings, &directory->link);
    g_array_unref(directory->rows);
    g_free(directory);
}

static void reply_open(fuse_req_t request) {
    struct fs *fs = fs_of(request);
    struct open_directory *directory = g_new0(struct open_directory, 1);
    directory->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_array_set_clear_func(directory->rows, clear_row);
    directory->link.data = directory;
    g_queue_push_tail_link(&fs->listings, &directory->link);
    if (fuse_reply_open(request, &(struct fuse_file_info){.fh = (uintptr_t)directory}) != 0)
        destroy(fs, directory);
}

/* After a fault, the last known listing is shown. */
static void on_listed(struct parked *parked, const struct fault *fault) {
    if (fault)
        place_report(&node_of(parked->request, FUSE_ROOT_ID)->place, NULL, fault);
    reply_open(parked_end(parked));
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
        reply_open(request);
    }
}

/* Both forms hold only names: an entry whose `ino` is 0 gives no attributes. */
static void reply_rows(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       const struct fuse_file_info *file, bool is_plus) {
    GArray *rows = ((struct open_directory *)(uintptr_t)file->fh)->rows;
    if (offset == 0)
        fill(rows, node_of(request, id));
    char *reply = g_malloc(size);
    size_t used = 0;
    for (off_t i = offset; i >= 0 && i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        struct fuse_entry_param entry = {.attr = {.st_ino = row->inode, .st_mode = row->mode}};
        size_t needed = is_plus ? fuse_add_direntry_plus(request, reply + used, size - used,
                                                         row->name, &entry, i + 1)
                                : fuse_add_direntry(request, reply + used, size - used, row->name,
                                                    &entry.attr, i + 1);
        if (needed > size - used)
            break;
        used += needed;
    }
    fuse_reply_buf(request, reply, used);
    g_free(reply);
}

void tree_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                  struct fuse_file_info *file) {
    reply_rows(request, id, size, offset, file, false);
}

void tree_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                      struct fuse_file_info *file) {
    reply_rows(request, id, size, offset, file, true);
}

void tree_releasedir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file) {
    destroy(fs_of(request), (struct open_directory *)(uintptr_t)file->fh);
    fuse_reply_err(request, 0);
}

void listings_destroy_all(struct fs *fs) {
    while (fs->listings.head)
        destroy(fs, fs->listings.head->data);
}
