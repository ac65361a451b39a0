/* Looking up, making, removing and renaming. The kernel looks a name up before it uses it. */
#include "private.h"

#include "miosafs/core/workspace/links.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* While one rename between directories waits, the kernel blocks every other in the mount. */
#define RENAME_MAX_MS 5000

static void resume_with_entry(struct parked *parked, const struct fault *fault) {
    const struct node_call *call = (struct node_call *)parked;
    struct ws_node *child = fault ? NULL : ws_child(call->node, call->name);
    if (child && call->is_roots_mkdir && S_ISDIR(ws_stat(child).st_mode))
        ws_admit_root(child);
    if (child)
        workspace_reply_entry(parked_end(parked), child, NULL);
    else
        fuse_reply_err(parked_end(parked), fault ? fault->code : ENOENT);
}

static struct waiter *await_entry(fuse_req_t request, fuse_ino_t parent, const char *name) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct node_call, .resume = resume_with_entry);
    struct node_call *call = parked_begin(request, &kind);
    call->node = workspace_node(parent);
    g_strlcpy(call->name, name, sizeof call->name);
    return &call->parked.waiter;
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
    ws_make_directory(workspace_node(parent), name, mode, workspace_group_of(request), waiter);
}

void workspace_symlink(fuse_req_t request, const char *target, fuse_ino_t parent,
                       const char *name) {
    struct ws_node *directory = workspace_node(parent);
    g_autofree char *sandbox_path = g_build_filename(
        fs_of(request)->mount_point, sandbox_directory(ws_sandbox(directory)), NULL);
    g_autofree char *guest_target = link_guest_target(target, sandbox_path);
    ws_make_symlink(directory, name, guest_target, await_entry(request, parent, name));
}

static bool share_tree(const struct ws_node *first, const struct ws_node *second) {
    return ws_sandbox(first) == ws_sandbox(second) && ws_tree(first) == ws_tree(second);
}

void workspace_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name) {
    if (share_tree(workspace_node(id), workspace_node(parent)))
        ws_link(workspace_node(id), workspace_node(parent), name,
                await_entry(request, parent, name));
    else
        fuse_reply_err(request, EXDEV);
}

pid_t workspace_group_of(fuse_req_t request) {
    pid_t caller = fuse_req_ctx(request)->pid;
    return caller > 0 ? getpgid(caller) + 1 : 0;
}

void workspace_remove(fuse_req_t request, fuse_ino_t parent, const char *name) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct parked, .resume = workspace_resume_plainly);
    struct ws_node *node = ws_child(workspace_node(parent), name);
    if (!node) {
        fuse_reply_err(request, ENOENT);
        return;
    }
    struct parked *parked = parked_begin(request, &kind);
    ws_remove(node, &parked->waiter);
}

static void resume_rename(struct parked *parked, const struct fault *fault) {
    const struct node_call *call = (struct node_call *)parked;
    if (!fault || fault->code != ETIME) {
        workspace_resume_plainly(parked, fault);
        return;
    }
    struct api_status status = api_status(ws_sandbox(call->node)->account->api);
    struct fault overdue = *fault;
    overdue.code = ETIMEDOUT;
    if (status.rate_limit > 0 && status.rate_remaining == 0)
        fault_set(&overdue, EBUSY, "try again in a minute",
                  "the account's rate limit is used up, and a rename cannot wait for it");
    ws_report(call->node, call->name, &overdue);
    workspace_resume_plainly(parked, &overdue);
}

void workspace_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags) {
    static const struct parked_kind kind =
        WORKSPACE_CALL(struct node_call, .resume = resume_rename);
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
        struct node_call *call = parked_begin(request, &kind);
        struct fault overdue;
        call->node = from;
        g_strlcpy(call->name, name, sizeof call->name);
        fault_set(&overdue, ETIME, "look whether it has happened, then try again",
                  "the rename took over %d s", RENAME_MAX_MS / 1000);
        parked_set_deadline(&call->parked, RENAME_MAX_MS, &overdue);
        ws_rename(node, to, new_name, !(flags & RENAME_NOREPLACE), &call->parked.waiter);
    }
}
