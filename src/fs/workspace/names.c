/* Looking up, making, removing and renaming. The kernel looks a name up before it uses it. */
#include "private.h"

#include "miosafs/base/links.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* While one rename between directories waits, the kernel blocks every other in the mount. */
#define RENAME_MAX_MS 5000

/* A call that waits, about `node` or about `name` in it. The kernel holds the node meanwhile. */
struct node_call {
    struct parked parked;
    struct ws_node *node;
    char name[NAME_MAX + 1];
    bool is_roots_mkdir;   /* of a read-only directory */
    struct timer deadline; /* of a rename */
    fuse_ino_t linked;
};

static struct node_call *park_at_name(fuse_req_t request, const struct parked_kind *kind,
                                      fuse_ino_t parent, const char *name) {
    struct node_call *call = parked_begin(request, kind);
    call->node = workspace_node(parent);
    g_strlcpy(call->name, name, sizeof call->name);
    return call;
}

static void answer_entry(struct parked *parked) {
    const struct node_call *call = (struct node_call *)parked;
    struct ws_node *child = ws_child(call->node, call->name);
    if (child && call->is_roots_mkdir && S_ISDIR(ws_stat(child).st_mode))
        ws_admit_root(child);
    if (child)
        workspace_reply_entry(parked_end(parked), child, NULL);
    else
        fuse_reply_err(parked_end(parked), ENOENT);
}

static struct waiter *await_entry(fuse_req_t request, fuse_ino_t parent, const char *name) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct node_call, .succeed = answer_entry);
    return &park_at_name(request, &kind, parent, name)->parked.waiter;
}

void workspace_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    if (!ws_name_fits(workspace_node(parent), name))
        workspace_refuse(request, workspace_node(parent), NULL, ENAMETOOLONG,
                         "a name in it, or the whole path, is too long", "choose a shorter one");
    else
        ws_refresh_children(workspace_node(parent), name, await_entry(request, parent, name));
}

void workspace_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    struct waiter *waiter = await_entry(request, parent, name);
    CONTAINER_OF(waiter, struct node_call, parked.waiter)->is_roots_mkdir =
        fuse_req_ctx(request)->uid == 0 && !(mode & S_IWUSR);
    ws_make_directory(workspace_node(parent), name, mode, workspace_caller_of(request), waiter);
}

void workspace_symlink(fuse_req_t request, const char *target, fuse_ino_t parent,
                       const char *name) {
    struct ws_node *directory = workspace_node(parent);
    g_autofree char *sandbox_path = g_build_filename(
        fs_of(request)->mount_point, sandbox_directory(ws_sandbox(directory)), NULL);
    g_autofree char *guest_target = link_guest_target(target, sandbox_path);
    ws_make_symlink(directory, name, guest_target, workspace_caller_of(request),
                    await_entry(request, parent, name));
}

static bool share_tree(const struct ws_node *first, const struct ws_node *second) {
    return ws_sandbox(first) == ws_sandbox(second) && ws_tree(first) == ws_tree(second);
}

/* To the kernel the new name is another file, whose writes would not end the old one's lease. */
static void answer_link(struct parked *parked) {
    workspace_expire_attributes(parked->request, ((struct node_call *)parked)->linked);
    answer_entry(parked);
}

void workspace_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name) {
    static const struct parked_kind kind = WORKSPACE_CALL(struct node_call, .succeed = answer_link);
    if (!share_tree(workspace_node(id), workspace_node(parent))) {
        fuse_reply_err(request, EXDEV);
        return;
    }
    struct node_call *call = park_at_name(request, &kind, parent, name);
    call->linked = id;
    ws_link(workspace_node(id), call->node, name, &call->parked.waiter);
}

struct ws_caller workspace_caller_of(fuse_req_t request) {
    pid_t caller = fuse_req_ctx(request)->pid;
    return (struct ws_caller){caller, caller > 0 ? getpgid(caller) + 1 : 0};
}

void workspace_remove(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct ws_node *node = ws_child(workspace_node(parent), name);
    if (node)
        ws_remove(node, workspace_park(request));
    else
        fuse_reply_err(request, ENOENT);
}

static void on_rename_overdue(void *context) {
    struct node_call *call = context;
    struct api_status status = api_status(ws_sandbox(call->node)->account->api);
    struct fault overdue;
    if (status.rate_limit > 0 && status.rate_remaining == 0)
        fault_set(&overdue, EBUSY, "try again in a minute",
                  "the account's rate limit is used up, and a rename cannot wait for it");
    else
        fault_set(&overdue, ETIMEDOUT, "look whether it has happened, then try again",
                  "the rename took over %d s", RENAME_MAX_MS / 1000);
    ws_report(call->node, call->name, &overdue);
    fuse_reply_err(parked_end(&call->parked), overdue.code);
}

static void finish_rename(struct parked *parked) {
    timer_stop(&((struct node_call *)parked)->deadline);
}

void workspace_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct node_call, .finish = finish_rename);
    struct ws_node *from = workspace_node(parent), *to = workspace_node(new_parent);
    struct ws_node *node = ws_child(from, name);
    if (!share_tree(from, to)) {
        fuse_reply_err(request, EXDEV);
    } else if (flags & ~(unsigned)RENAME_NOREPLACE) {
        workspace_refuse(request, from, name, EINVAL, "a guest can do only a plain rename",
                         "rename in steps");
    } else if (!node) {
        fuse_reply_err(request, ENOENT);
    } else {
        struct node_call *call = park_at_name(request, &kind, parent, name);
        timer_start(&call->deadline, RENAME_MAX_MS, on_rename_overdue, call);
        ws_rename(node, to, new_name, !(flags & RENAME_NOREPLACE), &call->parked.waiter);
    }
}
