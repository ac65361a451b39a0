/* The words that a mount and a guest's file server share. They are no stored format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

/* core/guest/files.h says what each takes and gives. */
enum file_op_kind {
    OP_LIST,
    OP_STATFS,
    OP_READ,
    OP_CHECKSUM,
    OP_SEEK,
    OP_TEST_LOCK,
    OP_LOCK,
    OP_SYNC,
    OP_CLOSE,
    OP_CATCH_UP,
    OP_FORGET_JOURNAL,
    /* These change something. */
    OP_WRITE,
    OP_ALLOCATE,
    OP_COPY,
    OP_MAKE,
    OP_LINK,
    OP_REMOVE,
    OP_RENAME,
    OP_SET_ATTRIBUTES,
    OP_COUNT,
};

enum file_option {
    FILE_OPENS = 1,
    FILE_OPENS_FOR_LOCKS = 1 << 1, /* with as much access as the guest allows */
    FILE_FORCES = 1 << 2,          /* the path's directory is made writable meanwhile */
    FILE_MAY_REPLACE = 1 << 3,
    FILE_FOLLOWS = 1 << 4,  /* a write fails if the handle's last one did */
    FILE_MAY_WAIT = 1 << 5, /* a write has another coming, and may be held until then */
    FILE_STAMPS = 1 << 6,   /* its times are only a wish, as the file may be another's */
    FILE_GUARDS = 1 << 7,
    FILE_GUARDS_TARGET = 1 << 8,
    FILE_IS_REMOVED = 1 << 9, /* through the mount, so that nobody misses what is written */
    FILE_IS_AHEAD = 1 << 10,  /* nobody waits for this read yet, so others may overtake it */
    FILE_USES_FLOCK = 1 << 11,
    FILE_BLOCKS = 1 << 12,     /* a lock waits for its turn */
    FILE_WHOLE_DISK = 1 << 13, /* a sync covers all of the tree */
    FILE_OPENS_ANY = 1 << 14,  /* whatever file has the name by now */
    FILE_IS_BEHIND = 1 << 15,  /* its caller has gone on, so it is only for the `known` file */
};

/* The first three are as for access(2), and all four are about the guest's user. */
enum file_trait {
    TRAIT_EXECUTABLE = 1,
    TRAIT_WRITABLE = 2,
    TRAIT_READABLE = 4,
    TRAIT_OWNED = 8,
    TRAIT_RACY = 16,      /* it has changed so lately that another change may leave its times */
    TRAIT_GENERATED = 32, /* as in /proc, so that its size means nothing */
    TRAIT_SETTLED = 64,   /* unchanged for so long that a write through a mapping moves its time */
};

struct guest_stat {
    mode_t mode;
    uint32_t links;
    int64_t size, blocks;
    uint64_t device, inode;
    uint64_t generation; /* tells it from an earlier file with its number; 0 if that is unknown */
    struct timespec atime, mtime, ctime;
    uint32_t watch; /* not 0 if its own changes are reported from now on */
    uint32_t traits;
    uint64_t birth; /* in milliseconds; the plain path's stand-in for a generation; or 0 */
};

/* What a file must still be for a change to go ahead. */
struct file_guard {
    uint64_t size, mtime;
    uint64_t ctime; /* 0: any */
};

/* For a guard, where only equality matters. */
static inline uint64_t file_guard_time(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* One step of a write. Unless it resizes, it takes the next `size` of the write's bytes. */
struct file_step {
    int64_t offset, size;
};

#define STEP_APPENDS (-1)
#define STEP_RESIZES (-2)

/* The most in one write. */
#define FILE_WRITE_BYTES_MAX (1024 * 1024)
#define FILE_WRITE_STEPS_MAX 4096

enum file_report_kind {
    REPORT_SEEN,     /* the name is there, with these attributes */
    REPORT_MODIFIED, /* the same, and its content may have changed */
    REPORT_GONE,
    REPORT_MUTED, /* of a directory, only a move or removal is reported from now on */
    REPORT_MOVED, /* a file that has a watch may have lost the name that it was opened by */
    REPORT_UNWATCHED,
    REPORT_ALL_UNWATCHED,
};
