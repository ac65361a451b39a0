/*
 * A file call on the plain path. files.c schedules the calls, and file_request.c sends their
 * requests. file_handles.c emulates descriptors: it reads from a whole copy, and stores writes.
 */
#pragma once

#include "miosafs/core/guest/guest.h"
#include "miosafs/core/guest/plain/exec.h"

#include <uv.h>

/* A sandbox's part. A transfer may need a file of ours in /workspace, which is called staged. */
struct plain_files {
    GQueue calls;                 /* oldest first */
    GHashTable *handles, *copies; /* by handle; by file */
    struct moment answered;       /* when the last request that succeeded was sent */
    char staged_prefix[32];
    size_t staged_count;
    GPtrArray *abandoned; /* numbers of staged files that the next scripts delete */
};

enum plain_request_kind {
    REQUEST_SCRIPT,
    REQUEST_DOWNLOAD, /* into the call's spool */
    REQUEST_UPLOAD,   /* of the spool of the call's batch */
};

struct plain_request {
    enum plain_request_kind kind;
    char *text; /* the script, or the guest's path */
    struct gate_pass pass;
    struct exec_call *script;
    struct api_call *transfer;
    void *discard;
    struct moment sent;
    bool is_held_back; /* it queued for so long that the sandbox may have fallen asleep */
    bool may_have_acted;
    int64_t busy_since; /* 0 until the sandbox has refused it for now */
    int failures;
    struct fault failure; /* of the attempt before the one that was held back; else 0 */
};

struct plain_call;
typedef void plain_step(struct plain_call *own, const struct fault *fault);

/* It is in its sandbox's `calls` until it ends. Only while it is AT_WORK does it take a step or
 * end. */
struct plain_call {
    struct file_call *call;
    struct plain_files *files;
    GList link;
    enum {
        PLAIN_QUEUED,
        PLAIN_AT_WORK,
        PLAIN_AWAITING_TURN, /* for a request */
        PLAIN_REQUESTING,
    } state;
    bool is_cancelled;
    struct timer timer;
    plain_step *next;
    struct plain_request request;
    GPtrArray *listings; /* of its last script */
    struct file_result result;

    /* For a call on a handle. */
    struct plain_handle *handle;
    struct guest_stat stat; /* the latest that is known */
    void *staged;           /* the number of its staged file, or NULL */
    struct spool *spool;
    const struct file_batch *batch;
    uv_work_t work;
    bool (*use_disk)(struct plain_call *own, struct fault *fault);
    struct fault disk_failure;
};

/* files.c */
bool plain_call_changes(const struct plain_call *own);
void plain_schedule(struct plain_files *files);
void plain_end(struct plain_call *own, const struct fault *fault);

/* What its last script showed of the file, or NULL. */
const struct dir_entry *plain_subject(const struct plain_call *own);

struct staged_name {
    char text[64];
};
struct staged_name plain_staged_name(const struct plain_files *files, void *number);

/* file_request.c. It takes `text`. The rest are for one that has begun or awaits its turn. */
void plain_request(struct plain_call *own, enum plain_request_kind kind, char *text,
                   plain_step *next);
void plain_request_begin(struct plain_call *own);
void plain_request_cancel(struct plain_call *own);
void plain_request_promote(struct plain_call *own);

/* file_handles.c. False if the call names a handle that is not open, and does not open it. */
bool plain_find_handle(struct plain_call *own);
void plain_read(struct plain_call *own);
void plain_write(struct plain_call *own);
void plain_close(struct plain_call *own);

/* file_scripts.c. The listings follow this, in base64. A shell's greeting may come before it. */
#define OUTPUT_MARK "@miosafs@"

/* The caller frees each. This one is for a listing, a sync, or a change that is no write. */
char *file_script(const struct file_op *op);

/* Does what the open's flags say, if the guest's user may, and shows the file. */
char *file_script_open(const struct file_op *op);

/* Shows the file; and gives it the second name `staged` in the root, unless that is NULL. */
char *file_script_look(const struct file_op *op, const char *staged);

/*
 * Opens with `flags`, and takes the batch's steps in the file's own inode. Their bytes are in the
 * upload `staged`, or else in the script.
 */
char *file_script_store(const struct file_op *op, int flags, const struct file_batch *batch,
                        const char *staged);
