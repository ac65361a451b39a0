/*
 * The one way to wait for a result. Work runs under its own deadline; whoever wants the result
 * joins the work's waitlist, and may leave at any time. Only `deserted` stops the work.
 *
 * A function that takes a waiter wakes it exactly once unless it leaves, and may do so before
 * returning.
 */
#pragma once

#include "miosafs/base/fault.h"

#include <stddef.h>

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

struct waitlist;

/* Zero it, then set `wake`. It is on at most one list, and on none while it is being woken. */
struct waiter {
    void (*wake)(struct waiter *waiter, const struct fault *fault); /* NULL fault: success */
    struct waitlist *list;
    GList link;
};

/* Zero it. It must be empty when it is freed. */
struct waitlist {
    GQueue waiters;
    void (*deserted)(struct waitlist *list); /* optional: the last waiter left unwoken */
};

void waitlist_add(struct waitlist *list, struct waiter *waiter);
bool waitlist_is_empty(const struct waitlist *list);

/* Has all of `from` wait at the end of `to`. */
void waitlist_move(struct waitlist *to, struct waitlist *from);

/* Wakes those waiting now, oldest first. They may rejoin, or free the list. */
void waitlist_wake(struct waitlist *list, const struct fault *fault);

/* For work that yields bytes. On success they are set before the wake, and are the waiter's. */
struct bytes_waiter {
    struct waiter waiter;
    GBytes *bytes;
};

/* Wakes a list of such waiters with success. */
void waitlist_give(struct waitlist *list, GBytes *bytes);

/* Does nothing if the waiter is on no list. */
void waiter_leave(struct waiter *waiter);
