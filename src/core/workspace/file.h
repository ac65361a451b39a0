/*
 * What this machine has of a regular file, while it is open and a little longer. On the plain path
 * that is a whole copy. Over the channel it is a source to read from, and a spool once it is
 * written.
 */
#pragma once

#include "call.h"

/* A file up to this size moves whole. */
#define SMALL_FILE_MAX (256 * 1024)

enum file_change {
    FILE_UNCHANGED,
    FILE_APPENDED, /* only the bytes from `base` on are ours */
    FILE_PATCHED,  /* `extents` are ours, over the first `base` bytes of the source */
    FILE_REWRITTEN,
};

/* It holds its node. Only a running call changes it, but for the counts. */
struct file {
    size_t opens, writers, readers;
    int64_t size;
    int spool;        /* -1 while it is empty */
    bool loaded;      /* the spool has all of it, and not just what was appended */
    uint64_t version; /* the node's, when it was loaded */

    enum file_change change;
    bool allocates, was_resized;
    bool may_replace; /* a file that its first store finds in the guest */
    int64_t base;
    GArray *extents;
    struct timespec changed_at;
    struct file_attributes attributes; /* to go with the next store */

    bool is_saved;       /* a store has failed, and `unsaved_path` has the data as it is now */
    bool spool_is_spent; /* saving it took its room, so that it cannot be sent again */
    char *unsaved_path;  /* or NULL. It may be a name of the spool itself */
    struct fault *loss;  /* a store's failure that no caller has heard of yet; or NULL */
    struct fault *failed_write; /* the latest write's, so that the copy is not whole; or NULL */

    GBytes *content; /* the source is this, or `handle`, or neither */
    uint64_t handle, inode, source_version;
    bool was_read;
    GQueue blocks;
    uint64_t blocks_version;
    int64_t read_to, streak;

    struct timer idle_timer;
    GList idle_link;
};

/* These three are valid for any node. */
bool file_is_dirty(const struct ws_node *node);
bool file_is_only_read(const struct ws_node *node);
bool file_is_current(const struct ws_node *node);

void file_amend_stat(const struct ws_node *node, struct guest_stat *stat);

/* Takes `spool` as the whole of the guest's file. */
void file_set_copy(struct ws_node *node, int spool, int64_t size);

/* Forgets the copy, with any change to it. */
void file_drop_copy(struct file *file);

void files_drop_idle(struct workspace *workspace, guint keep);

/* Steps of a call. A store's failure is reported, and its data kept, before `next` hears of it. */
void file_store(struct ws_call *call, call_step *next);

/* Stores any appends, then gets the guest's content unless the copy is current or rewritten. */
void file_load(struct ws_call *call, call_step *next);

/* Gets a source unless it has a current one. An unchanged copy is then dropped. */
void file_find_source(struct ws_call *call, bool is_opening, call_step *next);
void file_drop_source(struct ws_node *node);
uint64_t file_new_handle(void);

/* Reads `wanted` bytes of the source at `call->offset` into `call->bytes`, and sets `call->got`. */
void file_read_source(struct ws_call *call, int64_t wanted, call_step *next);
void file_drop_blocks(struct ws_node *node);
