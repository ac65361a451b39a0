/*
 * The kernel's side of the trace: its requests and their replies, read as they pass the device.
 * Outside the workspaces, reads and writes are left out, as their sizes and times would show what
 * is typed. One of those gets its lines only if it is interrupted, or is a write that is refused.
 */
#include "miosafs/base/trace.h"
#include "miosafs/base/text.h"
#include "miosafs/fs/handle.h"
#include "miosafs/fs/workspace.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fuse.h>

enum {
    TAKES_HANDLE = 1, /* its arguments begin with a file handle */
    GIVES_NODE = 2,   /* its reply begins with a node id */
    IS_TRACED_IN_TREE = 4,
};

static const struct {
    const char *name;
    unsigned traits;
} operations[] = {
    [FUSE_LOOKUP] = {"lookup", GIVES_NODE},
    [FUSE_GETATTR] = {"getattr", 0},
    [FUSE_SETATTR] = {"setattr", 0},
    [FUSE_ACCESS] = {"access", 0},
    [FUSE_READLINK] = {"readlink", 0},
    [FUSE_STATFS] = {"statfs", 0},
    [FUSE_MKNOD] = {"mknod", GIVES_NODE},
    [FUSE_MKDIR] = {"mkdir", GIVES_NODE | IS_TRACED_IN_TREE},
    [FUSE_SYMLINK] = {"symlink", GIVES_NODE},
    [FUSE_LINK] = {"link", GIVES_NODE},
    [FUSE_UNLINK] = {"unlink", 0},
    [FUSE_RMDIR] = {"rmdir", IS_TRACED_IN_TREE},
    [FUSE_RENAME] = {"rename", 0},
    [FUSE_RENAME2] = {"rename", 0},
    [FUSE_CREATE] = {"create", GIVES_NODE},
    [FUSE_OPEN] = {"open", IS_TRACED_IN_TREE},
    [FUSE_READ] = {"read", TAKES_HANDLE},
    [FUSE_WRITE] = {"write", TAKES_HANDLE},
    [FUSE_FLUSH] = {"flush", TAKES_HANDLE | IS_TRACED_IN_TREE},
    [FUSE_FSYNC] = {"fsync", TAKES_HANDLE},
    [FUSE_RELEASE] = {"release", TAKES_HANDLE | IS_TRACED_IN_TREE},
    [FUSE_FALLOCATE] = {"fallocate", TAKES_HANDLE},
    [FUSE_LSEEK] = {"lseek", TAKES_HANDLE},
    [FUSE_COPY_FILE_RANGE] = {"copy", TAKES_HANDLE},
    [FUSE_GETLK] = {"test_lock", TAKES_HANDLE},
    [FUSE_SETLK] = {"lock", TAKES_HANDLE},
    [FUSE_SETLKW] = {"lock", TAKES_HANDLE},
    [FUSE_OPENDIR] = {"opendir", 0},
    [FUSE_READDIR] = {"readdir", 0},
    [FUSE_READDIRPLUS] = {"readdir", 0},
    [FUSE_FSYNCDIR] = {"fsyncdir", 0},
};

/* A request that has had no reply yet. */
struct traced_request {
    uint64_t id;
    uint32_t opcode;
    int64_t began_at;
    bool is_in_workspace, is_shown;
    char fields[192];
};

/* The name is a row's of our own tables, and so never one that a user chose. */
static void describe_place(struct traced_request *request, const struct place *place,
                           const struct session *session) {
    const char *name = place->entry->name;
    g_snprintf(request->fields, sizeof request->fields, "sandbox=%s file=%s job=%s",
               place->sandbox ? place->sandbox->facts->id : "-", name && *name ? name : "-",
               session && session->id ? text_of_id(session->id).text : "-");
}

static void describe(struct fs *fs, struct traced_request *request,
                     const struct fuse_in_header *header) {
    const struct fuse_read_in *arguments = (const void *)(header + 1); /* a write's begin alike */
    struct fuse_file_info file = {
        .fh = operations[header->opcode].traits & TAKES_HANDLE ? arguments->fh : 0};
    if (request->is_in_workspace) {
        struct workspace_ids ids = workspace_identify(header->nodeid, &file);
        bool has_size = header->opcode == FUSE_READ || header->opcode == FUSE_WRITE;
        g_snprintf(request->fields, sizeof request->fields,
                   "sandbox=%s node=%" PRIu64 " handle=%" PRIu64 " size=%u", ids.sandbox, ids.node,
                   ids.handle, has_size ? arguments->size : 0);
    } else {
        const struct place *place = &node_at(fs, header->nodeid)->place;
        describe_place(request, place,
                       file.fh ? handle_session(handle_of(&file)) : place_session(place));
    }
}

static void show(struct traced_request *request) {
    if (!request->is_shown)
        trace("fuse id=%" PRIu64 " op=%s %s", request->id, operations[request->opcode].name,
              request->fields);
    request->is_shown = true;
}

void fs_trace_request(struct fs *fs, const struct fuse_in_header *header) {
    if (header->opcode == FUSE_INTERRUPT) {
        const struct fuse_interrupt_in *target = (const void *)(header + 1);
        struct traced_request *request = g_hash_table_lookup(fs->traced, &target->unique);
        if (!request)
            return;
        show(request);
        trace("interrupt id=%" PRIu64, request->id);
    } else if (header->opcode < G_N_ELEMENTS(operations) && operations[header->opcode].name) {
        struct traced_request *request = g_new0(struct traced_request, 1);
        request->id = header->unique;
        request->opcode = header->opcode;
        request->began_at = clock_ms();
        request->is_in_workspace = in_workspace(header->nodeid);
        describe(fs, request, header);
        g_hash_table_replace(fs->traced, &request->id, request);
        if (request->is_in_workspace || operations[header->opcode].traits & IS_TRACED_IN_TREE)
            show(request);
    }
}

void fs_trace_reply(struct fs *fs, const struct fuse_out_header *header, const void *body) {
    struct traced_request *request = g_hash_table_lookup(fs->traced, &header->unique);
    if (!request)
        return;
    char node[32] = "";
    if (request->is_in_workspace && operations[request->opcode].traits & GIVES_NODE && body)
        g_snprintf(node, sizeof node, " node=%" PRIu64,
                   workspace_identify(((const struct fuse_entry_out *)body)->nodeid, NULL).node);
    if (request->opcode == FUSE_WRITE && header->error && header->error != -EAGAIN)
        show(request);
    if (request->is_shown)
        trace("reply id=%" PRIu64 " op=%s error=%s ms=%" PRId64 "%s", request->id,
              operations[request->opcode].name, trace_errno(-header->error),
              clock_ms() - request->began_at, node);
    g_hash_table_remove(fs->traced, &header->unique);
}
