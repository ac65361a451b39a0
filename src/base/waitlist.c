#include "miosafs/base/waitlist.h"

#include <assert.h>

void waitlist_add(struct waitlist *list, struct waiter *waiter) {
    assert(waiter->list == NULL);
    waiter->list = list;
    waiter->link = (GList){.data = waiter};
    g_queue_push_tail_link(&list->waiters, &waiter->link);
}

bool waitlist_is_empty(const struct waitlist *list) {
    return list->waiters.length == 0;
}

void waitlist_move(struct waitlist *to, struct waitlist *from) {
    for (GList *link; (link = g_queue_pop_head_link(&from->waiters));) {
        ((struct waiter *)link->data)->list = to;
        g_queue_push_tail_link(&to->waiters, link);
    }
}

void waitlist_wake(struct waitlist *list, const struct fault *fault) {
    if (waitlist_is_empty(list))
        return;
    /* Both the list and the fault may be freed by the first waiter. */
    struct fault copy;
    if (fault)
        copy = *fault;
    struct waitlist due = {0};
    waitlist_move(&due, list);
    while (!waitlist_is_empty(&due)) {
        struct waiter *waiter = g_queue_pop_head_link(&due.waiters)->data;
        waiter->list = NULL;
        waiter->wake(waiter, fault ? &copy : NULL);
    }
}

void waitlist_give(struct waitlist *list, GBytes *bytes) {
    for (GList *link = list->waiters.head; link; link = link->next)
        CONTAINER_OF(link->data, struct bytes_waiter, waiter)->bytes = g_bytes_ref(bytes);
    waitlist_wake(list, NULL);
}

void waiter_leave(struct waiter *waiter) {
    struct waitlist *list = g_steal_pointer(&waiter->list);
    if (!list)
        return;
    g_queue_unlink(&list->waiters, &waiter->link);
    if (list->deserted && waitlist_is_empty(list))
        list->deserted(list);
}
