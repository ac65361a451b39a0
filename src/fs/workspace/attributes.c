/* A node's attributes, and a link's target. */
#include "private.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void resume_getattr(struct parked *parked, const struct fault *fault) {
    struct ws_node *node = ((struct node_call *)parked)->node;
    /* The kernel asks before each read, which the copy here can serve without the guest. */
    if (fault && !ws_is_open(node))
        fuse_reply_err(parked_end(parked), fault->code);
    else
        workspace_reply_attributes(parked_end(parked), node);
}

void workspace_getattr(fuse_req_t request, fuse_ino_t id,
                       struct fuse_file_info *file G_GNUC_UNUSED) {
    static const struct parked_kind kind = {sizeof(struct node_call), .resume = resume_getattr};
    struct node_call *call = parked_begin(request, &kind);
    call->node = workspace_node(id);
    ws_refresh_stat(call->node, &call->parked.waiter);
}

/* The steps that are still to do, in their order. */
struct setattr_call {
    struct parked parked;
    struct ws_node *node;
    int64_t size; /* negative: none */
    bool sets_attributes, stores;
    struct file_attributes attributes;
    bool opened;
};

static void resume_setattr(struct parked *parked, const struct fault *fault) {
    struct setattr_call *call = (struct setattr_call *)parked;
    struct ws_node *node = call->node;
    int64_t size = call->size;
    if (fault) {
        fuse_reply_err(parked_end(parked), fault->code);
    } else if (size >= 0) {
        call->size = -1;
        ws_resize(node, size, &parked->waiter);
    } else if (call->sets_attributes) {
        call->sets_attributes = false;
        ws_set_attributes(node, &call->attributes, &parked->waiter);
    } else if (call->stores) {
        call->stores = false;
        ws_store(node, &parked->waiter);
    } else {
        workspace_reply_attributes(parked_end(parked), node);
    }
}

static void finish_setattr(struct parked *parked) {
    const struct setattr_call *call = (struct setattr_call *)parked;
    if (call->opened)
        ws_close(call->node, O_WRONLY);
}

static struct timespec time_to_set(struct timespec time, bool is_set, bool is_now) {
    if (is_set && !is_now)
        return time;
    return (struct timespec){0, is_now ? UTIME_NOW : UTIME_OMIT};
}

void workspace_setattr(fuse_req_t request, fuse_ino_t id, struct stat *attributes, int changes,
                       struct fuse_file_info *file) {
    static const struct parked_kind kind = {
        .size = sizeof(struct setattr_call),
        .resume = resume_setattr,
        .finish = finish_setattr,
    };
    struct ws_node *node = workspace_node(id);
    bool resizes = changes & FUSE_SET_ATTR_SIZE;
    if (resizes && !file && !workspace_permits(request, node, W_OK)) {
        workspace_refuse(request, node, NULL, EACCES, "its mode forbids writing", "use chmod");
        return;
    }
    struct setattr_call *call = parked_begin(request, &kind);
    call->node = node;
    call->size = resizes ? attributes->st_size : -1;
    call->attributes = (struct file_attributes){
        .mode = changes & FUSE_SET_ATTR_MODE ? (int)(attributes->st_mode & ALLPERMS) : -1,
        .atime = time_to_set(attributes->st_atim, changes & FUSE_SET_ATTR_ATIME,
                             changes & FUSE_SET_ATTR_ATIME_NOW),
        .mtime = time_to_set(attributes->st_mtim, changes & FUSE_SET_ATTR_MTIME,
                             changes & FUSE_SET_ATTR_MTIME_NOW),
    };
    call->sets_attributes = call->attributes.mode >= 0 ||
                            call->attributes.atime.tv_nsec != UTIME_OMIT ||
                            call->attributes.mtime.tv_nsec != UTIME_OMIT;
    /* truncate(2) has no close to come. */
    call->opened = call->stores = resizes && !file;
    if (call->opened)
        ws_open(node, O_WRONLY);
    resume_setattr(&call->parked, NULL);
}

bool workspace_permits(fuse_req_t request, const struct ws_node *node, int mask) {
    mode_t mode = ws_stat(node).st_mode;
    if (fuse_req_ctx(request)->uid == 0)
        return !(mask & X_OK) || S_ISDIR(mode) || (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
    return (!(mask & R_OK) || (mode & S_IRUSR)) && (!(mask & W_OK) || (mode & S_IWUSR)) &&
           (!(mask & X_OK) || (mode & S_IXUSR));
}

void workspace_access(fuse_req_t request, fuse_ino_t id, int mask) {
    fuse_reply_err(request, workspace_permits(request, workspace_node(id), mask) ? 0 : EACCES);
}

void workspace_readlink(fuse_req_t request, fuse_ino_t id) {
    struct fault fault;
    g_autofree char *target = ws_read_link(workspace_node(id), &fault);
    if (target)
        fuse_reply_readlink(request, target);
    else
        fuse_reply_err(request, fault.code);
}

struct statfs_call {
    struct parked parked;
    struct statvfs space;
};

static void resume_statfs(struct parked *parked, const struct fault *fault) {
    struct statvfs space = ((struct statfs_call *)parked)->space;
    if (fault)
        fuse_reply_err(parked_end(parked), fault->code);
    else
        fuse_reply_statfs(parked_end(parked), &space);
}

void workspace_statfs(fuse_req_t request, fuse_ino_t id) {
    static const struct parked_kind kind = {sizeof(struct statfs_call), .resume = resume_statfs};
    struct statfs_call *call = parked_begin(request, &kind);
    call->space = NO_SPACE_KNOWN;
    ws_measure_space(workspace_node(id), &call->space, &call->parked.waiter);
}
