/* This machine's copy of a regular file, kept while it is open and a little longer. */
#pragma once

#include "task.h"

enum file_change {
    FILE_UNCHANGED,
    FILE_APPENDED, /* only the bytes from `base` on are ours */
    FILE_REWRITTEN,
};

/* It holds its node. Only a running task changes it, but for the counts. */
struct file {
    size_t opens, writers;
    int spool; /* -1 while it is empty */
    int64_t size;
    bool loaded;      /* the spool has all of it, and not just what was appended */
    uint64_t version; /* the node's, when it was loaded */

    enum file_change change;
    int64_t base;
    struct timespec changed_at;
    struct ws_attributes attributes; /* to go with the next store */

    bool kept;                  /* a store has failed, and `kept_path` has the data as it is now */
    char *kept_path;            /* or NULL */
    struct fault *loss;         /* a store's failure that no caller has heard of yet; or NULL */
    struct fault *failed_write; /* the latest write's, so that the copy is not whole; or NULL */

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

/* Steps of a task. A store's failure is reported, and its data kept, before `next` hears of it. */
void file_store(struct task *task, task_step *next);

/* Stores any appends, then gets the guest's content unless the copy is current or rewritten. */
void file_load(struct task *task, task_step *next);

/* Copies the unstored data to a lasting file, and says where in `errors`. */
void file_keep(struct task *task, const struct fault *why, void (*next)(void *context),
               void *context);
