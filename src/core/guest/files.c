#include "miosafs/core/guest/files.h"

#include "miosafs/base/disk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define PIECE_SIZE (256 * 1024)

const struct file_refusal file_refusals[] = {
    {"No such file or directory", ENOENT, "check the path"},
    {"Permission denied", EACCES, "check its mode and owner, and its directory's"},
    {"Operation not permitted", EPERM, "check its owner"},
    {"File exists", EEXIST, "choose another name"},
    {"Not a directory", ENOTDIR, "check the path"},
    {"Is a directory", EISDIR, "check the path"},
    {"Directory not empty", ENOTEMPTY, "empty it first"},
    {"No space left on device", ENOSPC, "free some of the guest's disk"},
    {"uota exceeded", EDQUOT, "free some of the guest's disk"},
    {"Read-only file system", EROFS, "check the guest's mounts"},
    {"File too large", EFBIG, "split it"},
    {"name too long", ENAMETOOLONG, "choose a shorter name"},
    {"esource busy", EBUSY, "check the guest's mounts"},
    /* Not EOVERFLOW, after which ls tries again for ever. */
    {"Argument list too long", E2BIG, "the directory is too large: use a command in exec/"},
    {"not found", EIO, "install coreutils or BusyBox in the guest"},
    {"Stale file handle", ESTALE, "it was replaced or moved; open it again"},
    {"Text file busy", ETXTBSY, "end the program that runs from it"},
    {"ross-device link", EXDEV, "copy it"},
    {NULL, EINVAL, "check the value"},
    {NULL, EMFILE, "close some files"},
    {NULL, EMLINK, "copy it"},
    {NULL, EOPNOTSUPP, "the guest's filesystem cannot do that"},
    {NULL, ENOLCK, "wait for fewer locks at once"},
    {NULL, EAGAIN, "try again"},
    {NULL, EINTR, "try again"},
    {NULL, ENXIO, "check the offset"},
    {0},
};

const struct fault file_cancelled = {ECANCELED, "the call was cancelled", .cure = "try again"};
const struct fault file_lock_unsupported = {ENOLCK, "a lock needs the channel",
                                            .cure = "see `channel` in status"};
const struct fault file_answer_malformed = {EIO, "the guest's answer makes no sense",
                                            .cure = "try again"};
const struct fault file_listing_too_large = {E2BIG, "the directory is too large to list",
                                             .cure = "use a command in exec/"};

static void destroy_entry(void *entry) {
    g_free(((struct dir_entry *)entry)->target);
    g_free(entry);
}

struct dir_listing *dir_listing_create(void) {
    struct dir_listing *listing = g_new0(struct dir_listing, 1);
    listing->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_entry);
    return listing;
}

void dir_listing_destroy(void *listing) {
    g_hash_table_unref(((struct dir_listing *)listing)->entries);
    g_free(listing);
}

static bool may_be_equal(uint64_t one, uint64_t other) {
    return one == other || !one || !other;
}

bool guest_stat_is_same_file(const struct guest_stat *first, const struct guest_stat *second) {
    return first->inode == second->inode && first->device == second->device &&
           may_be_equal(first->generation, second->generation) &&
           may_be_equal(first->birth, second->birth);
}

bool guest_stat_is_same_version(const struct guest_stat *first, const struct guest_stat *second) {
    return guest_stat_is_same_file(first, second) && first->size == second->size &&
           file_guard_time(first->mtime) == file_guard_time(second->mtime);
}

bool file_attributes_change_any(const struct file_attributes *attributes) {
    return attributes->mode >= 0 || attributes->atime.tv_nsec != UTIME_OMIT ||
           attributes->mtime.tv_nsec != UTIME_OMIT;
}

struct file_batch file_batch_create(void) {
    return (struct file_batch){g_array_new(FALSE, FALSE, sizeof(struct file_step)),
                               g_byte_array_new(), -1};
}

void file_batch_finish(struct file_batch *batch) {
    g_clear_pointer(&batch->steps, g_array_unref);
    g_clear_pointer(&batch->bytes, g_byte_array_unref);
    disk_close(batch->spool);
    batch->spool = -1;
}

void file_batch_add(struct file_batch *batch, struct file_step step, const void *bytes) {
    GArray *steps = batch->steps;
    struct file_step *last =
        steps->len ? &g_array_index(steps, struct file_step, steps->len - 1) : NULL;
    if (last && step.offset != STEP_RESIZES &&
        step.offset == (last->offset < 0 ? last->offset : last->offset + last->size))
        last->size += step.size;
    else
        g_array_append_val(steps, step);
    if (bytes)
        g_byte_array_append(batch->bytes, bytes, (guint)step.size);
}

int64_t file_batch_size(const struct file_batch *batch) {
    int64_t size = 0;
    for (guint i = 0; i < batch->steps->len; i++) {
        struct file_step step = g_array_index(batch->steps, struct file_step, i);
        size += step.offset == STEP_RESIZES ? 0 : step.size;
    }
    return size;
}

bool file_batch_apply(const struct file_batch *batch, int fd, int64_t *size) {
    g_autofree char *piece = batch->bytes ? NULL : g_malloc(PIECE_SIZE);
    int64_t used = 0;
    for (guint i = 0; i < batch->steps->len; i++) {
        struct file_step step = g_array_index(batch->steps, struct file_step, i);
        int64_t offset = step.offset == STEP_APPENDS ? *size : step.offset;
        if (step.offset == STEP_RESIZES && ftruncate(fd, step.size) != 0)
            return false;
        for (int64_t done = 0, count; step.offset != STEP_RESIZES && done < step.size;
             done += count, used += count) {
            count = MIN(step.size - done, PIECE_SIZE);
            errno = EIO;
            if ((!batch->bytes && pread(batch->spool, piece, (size_t)count, used) != count) ||
                !disk_write(fd, batch->bytes ? (char *)batch->bytes->data + used : piece,
                            (size_t)count, offset + done))
                return false;
        }
        *size = file_step_size_after(step, *size);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it overlooks g_autofree */
    return true;
}

int64_t file_step_size_after(struct file_step step, int64_t size) {
    if (step.offset == STEP_RESIZES)
        return step.size;
    int64_t start = step.offset == STEP_APPENDS ? size : step.offset;
    return MAX(size, start + MIN(step.size, INT64_MAX - start));
}
