/* Open files. */
#include "private.h"

#include "miosafs/core/guest/changes.h"
#include "miosafs/fs/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct open_file {
    struct ws_node *node;
    int access;
    pid_t opener;
    bool wrote; /* since it last asked for a store */
    GList link;
};

static struct open_file *open_file_of(const struct fuse_file_info *file) {
    return (struct open_file *)(uintptr_t)file->fh;
}

/* Takes over an open of `node`. */
static struct open_file *begin(fuse_req_t request, struct ws_node *node, int access) {
    struct open_file *open = g_new(struct open_file, 1);
    *open = (struct open_file){node, access, fuse_req_ctx(request)->pid, .link.data = open};
    g_queue_push_tail_link(&fs_of(request)->workspaces->files, &open->link);
    return open;
}

static void end(struct workspace_tree *tree, struct open_file *open) {
    g_queue_unlink(&tree->files, &open->link);
    ws_close(open->node, open->access);
    g_free(open);
}

void workspace_close_files(struct workspace_tree *tree) {
    while (tree->files.head)
        end(tree, tree->files.head->data);
}

struct open_call {
    struct parked parked;
    struct open_file *open; /* NULL once it is the kernel's */
    bool creates;
};

static void resume_open(struct parked *parked, const struct fault *fault) {
    struct open_call *call = (struct open_call *)parked;
    if (fault) {
        fuse_reply_err(parked_end(parked), fault->code);
        return;
    }
    struct workspace_tree *tree = fs_of(parked->request)->workspaces;
    struct open_file *open = g_steal_pointer(&call->open);
    struct fuse_file_info file = {.fh = (uintptr_t)open,
                                  .direct_io = ws_is_generated(open->node),
                                  .noflush = !ws_access_writes(open->access)};
    bool creates = call->creates;
    /* The kernel may hold an older size, at which it would end the new content. */
    if (!creates && changes_are_pending(ws_sandbox(open->node), true))
        fuse_lowlevel_notify_inval_inode(tree->fs->session, workspace_id(open->node), -1, 0);
    fuse_req_t request = parked_end(parked);
    if (creates ? !workspace_reply_entry(request, open->node, &file)
                : fuse_reply_open(request, &file) != 0)
        end(tree, open);
}

static void finish_open(struct parked *parked) {
    const struct open_call *call = (struct open_call *)parked;
    if (call->open)
        end(fs_of(parked->request)->workspaces, call->open);
}

static struct open_call *await_open(fuse_req_t request, struct ws_node *node, int access,
                                    bool creates) {
    static const struct parked_kind kind = {
        .size = sizeof(struct open_call),
        .resume = resume_open,
        .finish = finish_open,
    };
    struct open_call *call = parked_begin(request, &kind);
    call->open = begin(request, node, access);
    call->creates = creates;
    return call;
}

static bool reads(int access) {
    return (access & O_ACCMODE) != O_WRONLY;
}

void workspace_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) {
    struct ws_node *node = workspace_node(id);
    int access = file->flags;
    /* A store replaces the file, so the guest's own check would not stop it. */
    if (ws_access_writes(access) && !workspace_permits(request, node, W_OK)) {
        workspace_refuse(request, node, NULL, EACCES, "its mode forbids writing", "use chmod");
        return;
    }
    ws_open(node, access);
    struct open_call *call = await_open(request, node, access, false);
    if (access & O_TRUNC)
        ws_resize(node, 0, &call->parked.waiter);
    else if (reads(access))
        ws_fetch(node, &call->parked.waiter);
    else
        resume_open(&call->parked, NULL);
}

void workspace_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file) {
    int access = file->flags | O_CREAT;
    /* A listing has brought it since the lookup. This makes the kernel look again. */
    if (ws_child(workspace_node(parent), name)) {
        fuse_reply_err(request, ESTALE);
        return;
    }
    struct ws_node *node = ws_create_file(workspace_node(parent), name, mode, access);
    resume_open(&await_open(request, node, access, true)->parked, NULL);
}

void workspace_release(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED,
                       struct fuse_file_info *file) {
    end(fs_of(request)->workspaces, open_file_of(file));
    fuse_reply_err(request, 0);
}

struct read_call {
    struct parked parked;
    GBytes *bytes;
};

static void resume_read(struct parked *parked, const struct fault *fault) {
    g_autoptr(GBytes) bytes = ((struct read_call *)parked)->bytes;
    fuse_req_t request = parked_end(parked);
    if (fault)
        fuse_reply_err(request, fault->code);
    else
        fuse_reply_buf(request, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void workspace_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file G_GNUC_UNUSED) {
    static const struct parked_kind kind = {sizeof(struct read_call), .resume = resume_read};
    struct read_call *call = parked_begin(request, &kind);
    ws_read(workspace_node(id), offset, size, &call->bytes, &call->parked.waiter);
}

struct write_call {
    struct parked parked;
    size_t size;
    bool taken;
};

static void answer_write(struct parked *parked, int code) {
    size_t size = ((struct write_call *)parked)->size;
    if (code)
        fuse_reply_err(parked_end(parked), code);
    else
        fuse_reply_write(parked_end(parked), size);
}

static void resume_write(struct parked *parked, const struct fault *fault) {
    answer_write(parked, fault ? fault->code : 0);
}

/* Told EINTR, the caller would write the same bytes again. */
static void abandon_write(struct parked *parked, int code) {
    answer_write(parked, ((struct write_call *)parked)->taken ? 0 : code);
}

void workspace_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file) {
    static const struct parked_kind kind = {
        .size = sizeof(struct write_call),
        .resume = resume_write,
        .abandon = abandon_write,
    };
    bool appends = (file->flags & O_APPEND) && !file->writepage;
    struct write_call *call = parked_begin(request, &kind);
    call->size = size;
    open_file_of(file)->wrote = true;
    ws_write(workspace_node(id), appends ? WS_APPEND : offset, bytes, size, &call->taken,
             &call->parked.waiter);
}

void workspace_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t size,
                         struct fuse_file_info *file) {
    static const struct parked_kind kind = {sizeof(struct parked),
                                            .resume = workspace_resume_plainly};
    if (mode != 0 || !ws_is_on_channel(workspace_node(id))) {
        fuse_reply_err(request, EOPNOTSUPP);
        return;
    }
    struct parked *parked = parked_begin(request, &kind);
    open_file_of(file)->wrote = true;
    ws_allocate(workspace_node(id), offset + size, &parked->waiter);
}

struct sync_call {
    struct parked parked;
    struct sandbox *sandbox;
    bool has_waited;
};

static void resume_sync(struct parked *parked, const struct fault *fault) {
    struct sync_call *call = (struct sync_call *)parked;
    struct fault earlier;
    if (fault || call->has_waited) {
        workspace_resume_plainly(
            parked, fault || changes_went_well(call->sandbox, &earlier) ? fault : &earlier);
        return;
    }
    call->has_waited = true;
    changes_await(call->sandbox, false, &parked->waiter);
}

static struct parked *begin_sync(fuse_req_t request, fuse_ino_t id) {
    static const struct parked_kind kind = {sizeof(struct sync_call), .resume = resume_sync};
    struct sync_call *call = parked_begin(request, &kind);
    call->sandbox = ws_sandbox(workspace_node(id));
    return &call->parked;
}

void workspace_fsync(fuse_req_t request, fuse_ino_t id, int data_only G_GNUC_UNUSED,
                     struct fuse_file_info *file) {
    open_file_of(file)->wrote = false;
    ws_store(workspace_node(id), &begin_sync(request, id)->waiter);
}

void workspace_fsyncdir(fuse_req_t request, fuse_ino_t id, int data_only G_GNUC_UNUSED,
                        struct fuse_file_info *file G_GNUC_UNUSED) {
    resume_sync(begin_sync(request, id), NULL);
}

/*
 * A shell's `> file` closes one descriptor before the first write. A store then would cost a
 * request and empty the guest's file early. Where /proc cannot tell, the release stores.
 */
static bool is_last_close(fuse_req_t request, const struct open_file *open) {
    uint64_t inode = ws_stat(open->node).st_ino;
    pid_t caller = fuse_req_ctx(request)->pid;
    g_autoptr(GHashTable) callers = caller_open_inodes(caller);
    g_autoptr(GHashTable) openers =
        caller == open->opener ? NULL : caller_open_inodes(open->opener);
    return callers && !g_hash_table_lookup(callers, &inode) &&
           !(openers && g_hash_table_lookup(openers, &inode));
}

void workspace_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file) {
    static const struct parked_kind kind = {sizeof(struct parked),
                                            .resume = workspace_resume_plainly};
    struct open_file *open = open_file_of(file);
    if (!open->wrote && !(ws_access_writes(open->access) && ws_needs_store(open->node) &&
                          is_last_close(request, open))) {
        fuse_reply_err(request, 0);
        return;
    }
    struct parked *parked = parked_begin(request, &kind);
    open->wrote = false;
    ws_store(workspace_node(id), &parked->waiter);
}
