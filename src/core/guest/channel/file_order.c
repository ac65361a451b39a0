#include "file_order.h"

#include <fcntl.h>

static bool changes(const struct file_op *op) {
    return op->kind >= OP_WRITE || op->flags & O_CREAT;
}

static bool uses_handle(const struct file_op *op, uint64_t handle) {
    return handle && (op->handle == handle || op->other_handle == handle);
}

static bool share_file(const struct file_op *one, const struct file_op *other) {
    return (one->file && one->file == other->file) || uses_handle(one, other->handle) ||
           uses_handle(one, other->other_handle) ||
           (one->known.inode && one->known.inode == other->known.inode);
}

static const char *second_path(const struct file_op *op) {
    return op->kind == OP_RENAME || op->kind == OP_LINK ? op->target : NULL;
}

static bool covers_path(const struct file_op *op, const char *path) {
    return path_after(path, op->path) || path_after(path, second_path(op));
}

static bool covers(const struct file_op *outer, const struct file_op *inner) {
    return covers_path(outer, inner->path) || covers_path(outer, second_path(inner));
}

/*
 * A lock may guard any file, so its end follows all changes. And a program that was told that a
 * change is made may announce that with any other change, or with a lock. A copy knows its source
 * only by one handle, so it follows all changes too.
 */
bool file_op_must_follow(const struct file_op *later, const struct file_op *earlier,
                         bool has_locked) {
    bool ends_lock =
        later->kind == OP_LOCK ? later->how == F_UNLCK : later->kind == OP_CLOSE && has_locked;
    bool counts_as_made = earlier->number || earlier->options & FILE_IS_BEHIND;
    return share_file(later, earlier) ||
           (counts_as_made && (changes(later) || later->kind == OP_LOCK)) ||
           (changes(earlier) && (ends_lock || later->kind == OP_COPY || covers(earlier, later))) ||
           ((changes(later) || later->kind == OP_SYNC) && covers(later, earlier));
}
