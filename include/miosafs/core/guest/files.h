/* Operations on a guest's files. Nothing that a guest says is trusted. */
#pragma once

#include "miosafs/base/fault.h"

#include <stdint.h>
#include <sys/stat.h>

#define GUEST_ROOT "/workspace"
#define DISCARDS_MAX 4

struct sandbox;
struct spool;
struct statvfs;

enum file_tree {
    TREE_WORKSPACE,
    TREE_ROOTFS, /* it needs the channel */
    TREE_COUNT,
};

struct guest_stat {
    mode_t mode;
    int64_t size;
    uint64_t inode;
    struct timespec atime, mtime, ctime;

    /* These come only over the channel, and are as in wire/files.h. */
    uint32_t watch;
    bool is_racy, is_generated;
};

struct inventory_entry {
    struct guest_stat stat;
    char *target; /* of a symbolic link, and otherwise NULL */
};

/* One directory, or the part of it that was asked about. */
struct inventory {
    struct guest_stat self;
    GHashTable *entries; /* name → struct inventory_entry; each name is fit for a directory */
};

struct inventory *inventory_create(void);
void inventory_destroy(void *inventory);

/* What a guest may answer. `ending` is in the words of glibc and of musl. The last has no code. */
extern const struct file_refusal {
    const char *ending; /* NULL if it comes only as a number */
    int code;
    const char *cure;
} file_refusals[];

struct extent {
    int64_t start, end;
};

struct file_attributes {
    int mode;                     /* negative: no change */
    struct timespec atime, mtime; /* as for utimensat */
};
#define NO_ATTRIBUTES ((struct file_attributes){-1, {0, UTIME_OMIT}, {0, UTIME_OMIT}})

/* The transfers give no inventory. Unless it says so, any other gives one, of `path` alone. */
enum file_op_kind {
    OP_DOWNLOAD, /* `staged` if that is set, else `path`, into `spool` */
    OP_UPLOAD,   /* `size` bytes of `fd` from `offset`, as `staged` */
    OP_LIST,     /* all of `path`, then of each of `below` for as long as they are small */
    OP_STAGE,    /* gives `path` the second name `staged` */
    OP_DISCARD,  /* only carries `discards` */
    /* These need the channel. */
    OP_READ, /* `size` bytes at `offset`; the inventory's `self` is the file */
    OP_STATFS,
    OP_RELEASE,
    /* These change something. */
    OP_MAKE, /* a link to `target`, or else a directory */
    OP_REMOVE,
    OP_RENAME,         /* to `target`; gives that, then the old directory */
    OP_SET_ATTRIBUTES, /* with `shows_before`, gives it before and after */
    OP_STORE,          /* `size` bytes: those at `bytes`, the upload `staged`, or else of `fd` */
};

/* Borrowed for the call that takes it; `spool` and `fd` until `done`. */
struct file_op {
    enum file_op_kind kind;
    const char *path; /* empty for the root, else `/a/b` */
    mode_t mode;      /* its type, and the permissions that a new one gets */
    const char *target;
    const GPtrArray *below; /* names, each in the one before */
    struct file_attributes attributes;
    bool may_replace, shows_before, appends, in_place;

    const char *staged;        /* a name of ours in the root */
    const GPtrArray *discards; /* such names, to delete first; a transfer takes none */
    const void *bytes;
    struct spool *spool;
    int fd;
    int64_t offset, size;

    /* For the channel, and as in wire/files.h. */
    enum file_tree tree;
    uint64_t handle, inode, subject;
    bool allocates, forces, keeps_length, is_new;
    bool is_in_order;      /* no later operation may overtake it */
    int64_t base;          /* a store begins with that much of the old file */
    const GArray *extents; /* and takes only these parts of `fd` */
};

struct file_result {
    const struct fault *fault; /* NULL on success */
    bool may_have_acted;
    bool was_answered; /* by the guest, which has then dealt with the discards */
    bool was_busy;     /* the latest attempt found the sandbox not ready for it */
    GPtrArray *inventories;
    bool was_rerouted; /* nothing was done, as the sandbox now takes the plain path */
    GBytes *content;
    const struct statvfs *space;
};

/* As struct api_terms. A call is always patient, and the channel needs no `may_send`. */
struct file_terms {
    void (*done)(void *context, const struct file_result *result);
    bool (*may_send)(void *context, struct fault *fault);
    void *context;
    bool reserved;
};

/* Valid until `done`. */
struct guest_file_call {
    const struct file_ops *ops;
};

enum link_health {
    FILES_UNLINKED,
    FILES_RECONNECTING,
    FILES_LINKED, /* changes are being reported */
};

/* The directory of that watch has changed, and the watch has ended. 0 means all. */
typedef void file_listener(void *context, uint32_t watch);

struct link_ops {
    /* It counts as a use. Unless it is unlinked, a call wakes nothing and needs no gate. */
    enum link_health (*use)(struct sandbox *sandbox, enum file_tree tree);
    void (*listen)(struct sandbox *sandbox, enum file_tree tree, file_listener *changed,
                   void *context);
    void (*release)(struct sandbox *sandbox, enum file_tree tree, uint64_t handle);
};

struct file_ops {
    struct guest_file_call *(*start)(struct sandbox *sandbox, const struct file_op *op,
                                     const struct file_terms *terms);
    void (*cancel)(struct guest_file_call *call); /* a change on its way is seen through */

    /* These two are for the plain path. */
    void (*promote)(struct guest_file_call *call); /* to the rate budget's reserve */

    /* Whether this download or store has to go through a staged file. */
    bool (*needs_staging)(const struct sandbox *sandbox, const struct file_op *op);

    const struct link_ops *link; /* NULL on the plain path */
};
