/*
 * The one contract for a guest's files. A back end carries out calls on names and on handles, which
 * are open files. Nothing that a guest says is trusted.
 *
 * Calls on one file or one directory take effect in the order of their starts, and their answers
 * and the guest's reports come in the order in which they were true. A back end passes the gate
 * itself, and never wakes a sandbox.
 */
#pragma once

#include "miosafs/base/links.h"
#include "miosafs/base/waitlist.h"
#include "miosafs/wire/files.h"

struct sandbox;

enum file_tree {
    TREE_WORKSPACE,
    TREE_ROOTFS,
    TREE_COUNT,
};

struct dir_entry {
    struct guest_stat stat;
    char *target; /* of a symbolic link, and otherwise NULL */
};

/* One directory, or the part of it that was asked about. */
struct dir_listing {
    struct guest_stat self;
    GHashTable *entries; /* name → struct dir_entry; each name is fit for a directory */
};

struct dir_listing *dir_listing_create(void);
void dir_listing_destroy(void *listing);

bool guest_stat_is_same_file(const struct guest_stat *first, const struct guest_stat *second);

/* The same, and with the same size and time of modification. */
bool guest_stat_is_same_version(const struct guest_stat *first, const struct guest_stat *second);

/*
 * The errors that a guest may give. `ending` is how the message ends in both glibc and musl. The
 * last row has no code.
 */
extern const struct file_refusal {
    const char *ending; /* NULL if it comes only as a number */
    int code;
    const char *cure;
} file_refusals[];

struct file_attributes {
    int mode;                     /* negative: no change */
    struct timespec atime, mtime; /* as for utimensat */
};
#define NO_ATTRIBUTES ((struct file_attributes){-1, {0, UTIME_OMIT}, {0, UTIME_OMIT}})

bool file_attributes_change_any(const struct file_attributes *attributes);

/* Writes and truncations, which reach the guest's file together. */
struct file_batch {
    GArray *steps;     /* struct file_step */
    GByteArray *bytes; /* of the steps, one after another */
    int spool;         /* has them if `bytes` is NULL */
};

struct file_batch file_batch_create(void);
void file_batch_finish(struct file_batch *batch);

/* Joins it to the last step if it goes on from there. `bytes` may be NULL if a spool has them. */
void file_batch_add(struct file_batch *batch, struct file_step step, const void *bytes);

int64_t file_batch_size(const struct file_batch *batch); /* of its bytes */

/* To a local file of `*size` bytes, which follows. It blocks, and sets errno if it fails. */
bool file_batch_apply(const struct file_batch *batch, int fd, int64_t *size);

/* Of a file that had `size` bytes before. */
int64_t file_step_size_after(struct file_step step, int64_t size);

/*
 * | Kind              | Takes                                   | Gives                        |
 * | OP_LIST           | target: `/a/b` below it, listed as well | listings                  |
 * | OP_STATFS         |                                         | figures, as in statvfs       |
 * | OP_READ           | handle, offset, size                    | content, subject             |
 * | OP_CHECKSUM       | the same                                | figures: count, sum; subject |
 * | OP_SEEK           | handle, offset; how: whence             | figure: the offset           |
 * | OP_TEST_LOCK      | handle, offset, size; how: F_RDLCK…     | figures: type, offset, size  |
 * | OP_LOCK           | the same                                | subject                      |
 * | OP_SYNC           | a handle or a directory                 |                              |
 * | OP_CLOSE          | handle                                  |                              |
 * | OP_FORGET_JOURNAL | journal                                 |                              |
 * | OP_WRITE          | handle, batch, then attributes          | subject                      |
 * | OP_ALLOCATE       | handle, offset, size; how: the mode     | subject                      |
 * | OP_COPY           | the same from other_handle; how: offset | figure: the count; subject   |
 * | OP_MAKE           | mode; a link's target                   | subject, directory           |
 * | OP_LINK           | target                                  | subject, directory           |
 * | OP_REMOVE         | mode                                    | directory                    |
 * | OP_RENAME         | target                                  | subject, directory, origin   |
 * | OP_SET_ATTRIBUTES | a handle or a path, mode; attributes    | subject                      |
 *
 * With FILE_OPENS the handle is opened first, with `flags` and `mode`: on the file of
 * `other_handle` if that is open, or else by the path, which must lead to `known` if that has an
 * inode. O_TRUNC only announces a batch that truncates. A handle of 0 lasts for this one call.
 */
struct file_op {
    enum file_op_kind kind;
    unsigned options;
    enum file_tree tree;
    const char *path; /* empty for the root, else `/a/b`; NULL for a file that has no name */
    const char *target;
    uint64_t handle, other_handle;
    int64_t offset, size, how;
    int flags;
    mode_t mode;
    const struct file_batch *batch;
    struct file_attributes attributes;

    uint64_t file;           /* the same for all handles on one file */
    struct guest_stat known; /* what was last heard of that */

    /* For `write_behind`: a change that has a number is made at most once. */
    uint64_t journal, number;
    struct file_guard guard, target_guard;
};

struct file_result {
    const struct fault *fault; /* NULL on success */
    bool has_opened;           /* the handle is open, whether or not the rest failed */
    GPtrArray *listings;
    const struct dir_entry *subject; /* the file itself; these may be NULL on success too */
    const struct guest_stat *directory,
        *origin; /* where its name is; where a rename took it from */
    GBytes *content;
    bool is_torn; /* the file may have changed amid the read, so `content` must not be cached */
    uint64_t figures[FILES_FIGURES];
    const struct file_batch *held; /* of a failed write: with earlier ones that it had held */
    bool held_is_partial;          /* there was no room to add this call's batch to those */
};

/* The caller owns it, and keeps it and all that `op` points to until `done`. */
struct file_call {
    struct sandbox *sandbox;
    struct file_op op;
    bool reserved; /* it may spend the rate budget's reserve */
    void (*done)(struct file_call *call, const struct file_result *result); /* never at once */
    void (*taken)(struct file_call *call); /* optional: it has left the back end's queue */

    const struct file_backend *backend; /* NULL until it is started */
    void *state;
    uint64_t id; /* for the trace; 0 until it is needed */
    int64_t started_at;
};

uint64_t file_call_id(struct file_call *call);

/* Hands it to a back end; and gives it its answer. Both write a line of the trace. */
void file_call_start(struct file_call *call, const struct file_backend *backend);
void file_call_end(struct file_call *call, const struct file_result *result);

/* Somebody now waits for a call that has FILE_IS_AHEAD, which this clears. It may be unstarted. */
void file_call_hurry(struct file_call *call);

/* Says in the trace what it waits for, or does next. */
void file_call_trace(struct file_call *call, const char *state);

enum file_ability {
    CAN_LOCK = 1,
    CAN_MANAGE_SPACE = 2, /* OP_STATFS, OP_SEEK, OP_ALLOCATE and OP_COPY */
    CAN_GUARD = 4,        /* guards and numbered changes */
    CAN_READ_AHEAD = 8,   /* a call costs no request of the service */
    CAN_LEAVE_WORKSPACE = 16,
    CAN_FOLLOW_HANDLES = 32, /* OP_READ always gives the file's present attributes */
    CAN_CHECKSUM = 64,       /* OP_CHECKSUM */
};

enum file_connection {
    FILES_DISCONNECTED,
    FILES_RECONNECTING,
    FILES_CONNECTED, /* changes are being reported */
};

struct file_backend {
    const char *name;
    unsigned abilities;
    void (*start)(struct file_call *call); /* through file_call_start */

    /* It may then end with ECANCELED, unless it is a change that is on its way. */
    void (*cancel)(struct file_call *call);

    /* Asking counts as a use. NULL for a back end that has no connection. */
    enum file_connection (*use)(struct sandbox *sandbox, enum file_tree tree);

    /*
     * The rest is only for a connected back end. It has caught up once it has had the reports of
     * all changes that came before the guest's latest output.
     */
    bool (*has_caught_up)(struct sandbox *sandbox, enum file_tree tree);
    void (*catch_up)(struct sandbox *sandbox, enum file_tree tree, struct waiter *waiter);
    bool (*expects_output)(struct sandbox *sandbox);

    void (*hurry)(struct file_call *call); /* through file_call_hurry; or NULL */

    /* How much content arrives in about a round trip and a half; 0 while it is not connected. Or
     * NULL. */
    int64_t (*window)(struct sandbox *sandbox, enum file_tree tree);
    int64_t (*write_window)(struct sandbox *sandbox, enum file_tree tree); /* likewise, leaves */
};

/* Faults that both back ends and the workspace give. */
extern const struct fault file_cancelled, file_lock_unsupported, file_answer_malformed,
    file_listing_too_large;

struct file_report {
    enum file_report_kind kind;
    uint32_t watch;   /* of the directory; 0 for a file that has its own */
    const char *name; /* `.` for what is watched itself */
    struct dir_entry entry;
};

/* Receives a tree's reports. The workspace is the only one. */
struct file_listener {
    void (*report)(struct file_listener *listener, const struct file_report *report);
    void (*lost)(struct file_listener *listener);  /* all handles and watches are gone */
    void (*flush)(struct file_listener *listener); /* it must send all that it has deferred */
};

/* Where a tree's listener is registered. It holds NULL while there is none. */
struct file_listener **files_listener(struct sandbox *sandbox, enum file_tree tree);
