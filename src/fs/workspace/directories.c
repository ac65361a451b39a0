/* Open directories. Reading from the start lists; the rest is served from that moment's names. */
#include "private.h"

#include <string.h>

struct row {
    ino_t number;
    mode_t mode;
    char name[];
};

struct open_directory {
    struct ws_node *node;
    GPtrArray *rows;
    GList link;
};

static struct open_directory *open_directory_of(const struct fuse_file_info *file) {
    return (struct open_directory *)(uintptr_t)file->fh;
}

static void end(struct workspace_tree *tree, struct open_directory *open) {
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
    struct open_directory *open = g_new(struct open_directory, 1);
    *open = (struct open_directory){workspace_node(id), g_ptr_array_new_with_free_func(g_free),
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
    struct row *row = g_malloc(sizeof *row + size);
    row->number = attributes.st_ino;
    row->mode = attributes.st_mode;
    memcpy(row->name, name, size);
    g_ptr_array_add(rows, row);
}

static void take_rows(struct open_directory *open) {
    char self[] = ".", above[] = "..";
    struct ws_node *parent = ws_parent(open->node);
    g_ptr_array_set_size(open->rows, 0);
    add_row(self, open->node, open->rows);
    add_row(above, parent ? parent : open->node, open->rows);
    g_hash_table_foreach(ws_children(open->node), add_row, open->rows);
}

static void reply_rows(fuse_req_t request, const GPtrArray *rows, size_t size, off_t offset) {
    char *buffer = g_malloc(size);
    size_t used = 0;
    for (; offset >= 0 && offset < rows->len; offset++) {
        const struct row *row = rows->pdata[offset];
        struct stat attributes = {.st_ino = row->number, .st_mode = row->mode};
        size_t needed = fuse_add_direntry(request, buffer + used, size - used, row->name,
                                          &attributes, offset + 1);
        if (needed > size - used)
            break;
        used += needed;
    }
    fuse_reply_buf(request, buffer, used);
    g_free(buffer);
}

struct readdir_call {
    struct parked parked;
    struct open_directory *open;
    size_t size;
    off_t offset;
};

static void resume_readdir(struct parked *parked, const struct fault *fault) {
    struct readdir_call call = *(struct readdir_call *)parked;
    fuse_req_t request = parked_end(parked);
    if (fault) {
        fuse_reply_err(request, fault->code);
        return;
    }
    take_rows(call.open);
    reply_rows(request, call.open->rows, call.size, call.offset);
}

void workspace_readdir(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size, off_t offset,
                       struct fuse_file_info *file) {
    static const struct parked_kind kind = {sizeof(struct readdir_call), .resume = resume_readdir};
    struct open_directory *open = open_directory_of(file);
    if (offset > 0 && open->rows->len > 0) {
        reply_rows(request, open->rows, size, offset);
        return;
    }
    struct readdir_call *call = parked_begin(request, &kind);
    call->open = open;
    call->size = size;
    call->offset = offset;
    ws_refresh_children(open->node, NULL, &call->parked.waiter);
}
