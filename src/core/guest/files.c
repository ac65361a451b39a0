#include "miosafs/core/guest/files.h"

#include <errno.h>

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
    {NULL, EXDEV, "copy it"},
    {NULL, EINVAL, "check the value"},
    {NULL, ETXTBSY, "end the program that runs from it"},
    {NULL, EMFILE, "close some files"},
    {NULL, ESTALE, "it was replaced; open it again"},
    {0},
};

static void destroy_entry(void *entry) {
    g_free(((struct inventory_entry *)entry)->target);
    g_free(entry);
}

struct inventory *inventory_create(void) {
    struct inventory *inventory = g_new0(struct inventory, 1);
    inventory->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_entry);
    return inventory;
}

void inventory_destroy(void *inventory) {
    g_hash_table_unref(((struct inventory *)inventory)->entries);
    g_free(inventory);
}
