/* Work on one node, in steps. A node does one task at a time, in the order of their starts. */
#pragma once

#include "errand.h"

struct task;
typedef void task_step(struct task *task, const struct fault *fault);

struct task {
    struct ws_node *node;
    void (*run)(struct task *task);
    bool must_run; /* even when nobody waits for it any more */
    bool begun;
    bool reported; /* its failure has a line in `errors` already */
    struct waitlist waiters;
    GList link;
    struct errand *errand; /* optional: cancelled if the waiter leaves */
    task_step *after_load;
    struct store *store; /* the step under way, if it is one of these */
    struct keeping *keeping;

    int access;
    bool appends;
    int64_t offset, size;
    void *bytes; /* freed with the task */
    void *out;   /* the waiter's: valid only while it waits */
    struct ws_attributes attributes;
};

/* Copies `task`. `waiter` may be NULL. */
void task_start(const struct task *task, struct waiter *waiter);
void task_end(struct task *task, const struct fault *fault);

/* Runs `work` off the loop, then `next` on it. Meanwhile nothing else touches the node's spool. */
void task_use_disk(struct task *task, bool (*work)(struct task *task, struct fault *fault),
                   task_step *next);
