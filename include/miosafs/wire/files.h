/*
 * The frames between a mount and `miosafs-guest files`, on that job's input and output. The server
 * is always the mount's own program, so these may change with any release.
 *
 * It serves requests in order, each after reporting what has changed, and ends each with
 * FILES_DONE. A request's bytes are a path, empty
 * for the root or else `/a/b`, and then a target; both end in NUL.
 */
#pragma once

#include "miosafs/wire/frame.h"

#include <time.h>

enum files_type {
    FILES_LIST = 0x80, /* the target is a path below it, to list too while directories are small */
    FILES_STATFS,
    FILES_READ, /* it opens the path, unless it knows the handle */
    FILES_MAKE, /* a link to the target, or else a directory */
    FILES_REMOVE,
    FILES_RENAME,
    FILES_SET,
    FILES_COMMIT,

    /* These have no answer. A store is a FILES_BEGIN, data, and a FILES_COMMIT with the same id. */
    FILES_BEGIN,
    FILES_DATA,
    FILES_RELEASE,

    /* From the server. */
    FILES_ENTRIES = 0xe0,
    FILES_CONTENT,
    FILES_DONE,
    FILES_CHANGED, /* the id is a watch, which has then ended; 0 means all */
    FILES_BUSY,
};

enum files_field {
    FIELD_FLAGS,
    FIELD_OFFSET, /* of a store: how much of the old file it starts from */
    FIELD_SIZE,
    FIELD_HANDLE,
    FIELD_INODE,   /* that a read must find, or 0 */
    FIELD_SUBJECT, /* if not 0, a change fails as the last store of this subject did */
    FIELD_MODE,    /* the type, and a new one's permissions */
    FIELD_NEW_MODE,
    FIELD_ATIME, /* seconds, then nanoseconds as for utimensat */
    FIELD_MTIME = FIELD_ATIME + 2,
};

enum files_flag {
    FLAG_MAY_REPLACE = 1,
    FLAG_SHOWS_BEFORE = 2,
    FLAG_SETS_MODE = 4,
    FLAG_APPENDS = 8,
    FLAG_IN_PLACE = 16,
    FLAG_ALLOCATES = 32,
    FLAG_FORCES = 64,        /* the path's directory is made writable meanwhile */
    FLAG_KEEPS_LENGTH = 128, /* a store goes over all that its file has by then */
    FLAG_IS_NEW = 256,       /* a store replaces nothing */
};

enum files_done_field {
    DONE_ERRNO,
    DONE_BLOCK_SIZE,
    DONE_BLOCKS,
    DONE_BLOCKS_FREE,
    DONE_BLOCKS_AVAILABLE,
    DONE_INODES,
    DONE_INODES_FREE,
};

/* The most that it reports between two requests. */
#define FILES_REPORTS_SIZE (32 * 1024)
#define FILES_HANDLES_MAX 16384
#define FILES_STORES_MAX 64
#define FILES_NAME_MAX 255
#define FILES_TARGET_MAX 4095

/* One record of FILES_ENTRIES. A directory's own, named `.`, follows those of its names. */
struct files_entry {
    const char *name, *target; /* the second is empty but for a link */
    uint64_t mode, size, inode;
    uint64_t watch;           /* of a directory whose next change will be reported; else 0 */
    uint64_t is_racy;         /* it has changed so lately that another change may not show */
    uint64_t is_generated;    /* as in /proc, so that its size means nothing */
    struct timespec times[3]; /* of access, modification and change */
};

#define FILES_ENTRY_MAX (FILES_NAME_MAX + FILES_TARGET_MAX + 2 + 12 * 10)

/* Returns its length. */
size_t files_entry_encode(const struct files_entry *entry, uint8_t out[FILES_ENTRY_MAX]);

/* The same, or 0 unless it is whole, its name is fit for a directory, and its numbers are sound. */
size_t files_entry_decode(const uint8_t *bytes, size_t size, struct files_entry *entry);
