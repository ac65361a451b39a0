#include "miosafs/core/guest/changes.h"

/* A sandbox's part. */
struct pending_changes {
    GQueue tickets; /* oldest first */
    struct fault *failure;
    int64_t leased_until;
};

struct change_ticket {
    struct sandbox *sandbox;
    GList link;
    struct waitlist ended; /* it, and all before it */
    struct timer lease;
};

static void *create_part(void *sandbox G_GNUC_UNUSED) {
    return g_new0(struct pending_changes, 1);
}

static void destroy_part(void *part) {
    g_free(((struct pending_changes *)part)->failure);
    g_free(part);
}

static const struct part_kind kind = {"changes", create_part, destroy_part};

static struct pending_changes *changes_of(struct sandbox *sandbox) {
    return part_get(&sandbox->parts, &kind, sandbox);
}

struct change_ticket *changes_begin(struct sandbox *sandbox) {
    struct change_ticket *ticket = g_new(struct change_ticket, 1);
    *ticket = (struct change_ticket){sandbox_ref(sandbox), .link.data = ticket};
    g_queue_push_tail_link(&changes_of(sandbox)->tickets, &ticket->link);
    account_hold(sandbox->account);
    return ticket;
}

void changes_end(struct change_ticket *ticket, const struct fault *fault) {
    struct pending_changes *changes = changes_of(ticket->sandbox);
    struct change_ticket *earlier = ticket->link.prev ? ticket->link.prev->data : NULL;
    if (fault && !changes->failure)
        changes->failure = g_memdup2(fault, sizeof *fault);
    g_queue_unlink(&changes->tickets, &ticket->link);
    for (struct waiter *waiter; earlier && (waiter = g_queue_peek_head(&ticket->ended.waiters));) {
        waiter_leave(waiter);
        waitlist_add(&earlier->ended, waiter);
    }
    waitlist_wake(&ticket->ended, NULL);
    account_release(ticket->sandbox->account);
    sandbox_unref(ticket->sandbox);
    g_free(ticket);
}

void changes_note_lease(struct sandbox *sandbox, int64_t length_ms) {
    changes_of(sandbox)->leased_until = clock_ms() + length_ms;
}

bool changes_are_pending(const struct sandbox *sandbox, bool and_leases) {
    const struct pending_changes *changes = part_find(&sandbox->parts, &kind);
    return changes &&
           (changes->tickets.length > 0 || (and_leases && clock_ms() < changes->leased_until));
}

static void on_lease_ended(void *ticket) {
    changes_end(ticket, NULL);
}

void changes_await(struct sandbox *sandbox, bool and_leases, struct waiter *waiter) {
    if (!changes_are_pending(sandbox, and_leases)) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct pending_changes *changes = changes_of(sandbox);
    int64_t lease_ms = changes->leased_until - clock_ms();
    if (changes->tickets.length == 0 || (and_leases && lease_ms > 0)) {
        struct change_ticket *ticket = changes_begin(sandbox);
        timer_start(&ticket->lease, MAX(lease_ms, 0), on_lease_ended, ticket);
    }
    waitlist_add(&((struct change_ticket *)g_queue_peek_tail(&changes->tickets))->ended, waiter);
}

bool changes_went_well(struct sandbox *sandbox, struct fault *fault) {
    struct pending_changes *changes = part_find(&sandbox->parts, &kind);
    g_autofree struct fault *failure = changes ? g_steal_pointer(&changes->failure) : NULL;
    return !failure ||
           fault_set(fault, failure->code, "see errors for what was not stored",
                     "an earlier change to the guest's files failed: %s", failure->cause);
}
