/* Open directories. Reading from the start lists; the rest is served from that moment's names. */
#include "private.h"

#include <string.h>

struct workspace_row {
    ino_t number;
    mode_t mode;
    char name[];
};

struct workspace_directory {
    struct ws_node *node;
    GPtrArray *rows;
    GList link;
};

static struct workspace_directory *open_directory_of(const struct fuse_file_info *file) {
    return (struct workspace_directory *)(uintptr_t)file->fh;
}

static void end(struct workspace_tree *tree, struct workspace_directory *open) {
    g_queue_unlink(&tree->directories, &open->link);
    g_ptr_array_unref(open->rows);
    g_free(open);
}

void workspace_close_directories(struct workspace_tree *tree) {
    while (tree->directories.head)
        end(tree, tree->directories.head->data);
}

void workspace_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) {
    struct workspace_tree *tree = fs_of(request)->workspaces;
    struct workspace_directory *open = g_new(struct workspace_directory, 1);
    *open = (struct workspace_directory){workspace_node(id), g_ptr_array_new_with_free_func(g_free),
                                         .link.data = open};
    g_queue_push_tail_link(&tree->directories, &open->link);
    file->fh = (uintptr_t)open;
    if (fuse_reply_open(request, file) != 0)
        end(tree, open);
}

void workspace_releasedir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                          struct fuse_file_info *file) {
    end(fs_of(request)->workspaces, open_directory_of(file));
    fuse_reply_err(request, 0);
}

static void add_row(void *name, void *node, void *rows) {
    struct stat attributes = ws_stat(node);
    size_t size = strlen(name) + 1;
    struct workspace_row *row = g_malloc(sizeof *row + size);
    row->number = attributes.st_ino;
    row->mode = attributes.st_mode;
    memcpy(row->name, name, size);
    g_ptr_array_add(rows, row);
}

static void take_rows(struct workspace_directory *open) {
    char self[] = ".", above[] = "..";
    struct ws_node *parent = ws_parent(open->node);
    g_ptr_array_set_size(open->rows, 0);
    add_row(self, open->node, open->rows);
    add_row(above, parent ? parent : open->node, open->rows);
    g_hash_table_foreach(ws_children(open->node), add_row, open->rows);
}

struct readdir_call {
    struct parked parked;
    struct workspace_directory *open;
    size_t size;
    off_t offset;
    bool is_plus;
};

/* Attributes are given only where the kernel may keep them, which saves `ls -l` a call a name. */
static size_t add_plus(fuse_req_t request, const struct readdir_call *call, off_t offset,
                       char *room, size_t size, GPtrArray *given) {
    const struct workspace_row *row = call->open->rows->pdata[offset];
    struct ws_node *child =
        ws_is_listed(call->open->node) ? ws_child(call->open->node, row->name) : NULL;
    struct fuse_entry_param entry =
        child ? workspace_entry_of(request, child) : (struct fuse_entry_param){0};
    if (entry.entry_timeout <= 0)
        entry = (struct fuse_entry_param){.attr = {.st_ino = row->number, .st_mode = row->mode}};
    size_t needed = fuse_add_direntry_plus(request, room, size, row->name, &entry, offset + 1);
    if (entry.ino && needed <= size)
        g_ptr_array_add(given, child);
    return needed;
}

static void reply_rows(fuse_req_t request, const struct readdir_call *call) {
    struct workspace_tree *tree = fs_of(request)->workspaces;
    const GPtrArray *rows = call->open->rows;
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    char *buffer = g_malloc(call->size);
    size_t used = 0;
    for (off_t offset = call->offset; offset >= 0 && offset < rows->len; offset++) {
        const struct workspace_row *row = rows->pdata[offset];
        struct stat attributes = {.st_ino = row->number, .st_mode = row->mode};
        size_t left = call->size - used;
        size_t needed = call->is_plus ? add_plus(request, call, offset, buffer + used, left, given)
                                      : fuse_add_direntry(request, buffer + used, left, row->name,
                                                          &attributes, offset + 1);
        if (needed > left)
            break;
        used += needed;
    }
    bool was_taken = fuse_reply_buf(request, buffer, used) == 0;
    g_free(buffer);
    for (guint i = 0; was_taken && i < given->len; i++)
        workspace_remember(tree, given->pdata[i]);
}

static void resume_readdir(struct parked *parked, const struct fault *fault) {
    struct readdir_call call = *(struct readdir_call *)parked;
    fuse_req_t request = parked_end(parked);
    if (fault) {
        fuse_reply_err(request, fault->code);
        return;
    }
    take_rows(call.open);
    ws_note_read(call.open->node);
    reply_rows(request, &call);
}

static void read_rows(fuse_req_t request, struct readdir_call wanted) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct readdir_call, .resume = resume_readdir);
    if (wanted.offset > 0 && wanted.open->rows->len > 0) {
        reply_rows(request, &wanted);
        return;
    }
    struct readdir_call *call = parked_begin(request, &kind);
    call->open = wanted.open;
    call->size = wanted.size;
    call->offset = wanted.offset;
    call->is_plus = wanted.is_plus;
    ws_refresh_children(wanted.open->node, NULL, &call->parked.waiter);
}

void workspace_readdir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size, off_t offset,
                       struct fuse_file_info *file) {
    read_rows(request, (struct readdir_call){.open = open_directory_of(file), size, offset, false});
}

void workspace_readdirplus(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size,
                           off_t offset, struct fuse_file_info *file) {
    read_rows(request, (struct readdir_call){.open = open_directory_of(file), size, offset, true});
}
