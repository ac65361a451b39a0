#include "miosafs/fs/workspace.h"

#include <errno.h>

struct workspace_tree *workspace_tree_create(struct fs *fs G_GNUC_UNUSED) {
    return NULL;
}
void workspace_tree_stop(struct workspace_tree *tree G_GNUC_UNUSED) {
}
void workspace_tree_destroy(struct workspace_tree *tree G_GNUC_UNUSED) {
}
void workspace_reply_root(fuse_req_t request, struct sandbox *sandbox G_GNUC_UNUSED) {
    fuse_reply_err(request, ENOENT);
}
const struct fuse_lowlevel_ops workspace_operations = {0};
