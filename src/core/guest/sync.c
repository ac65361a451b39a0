/* What the mount has written reaches the guest's disk before that is saved, copied or stopped. */
#include "miosafs/core/guest/changes.h"
#include "miosafs/core/guest/guest.h"

#include <errno.h>

/* A sandbox's part: how many changes each tree has had, and how many of those are synced. */
struct sync_counts {
    uint64_t written[TREE_COUNT], synced[TREE_COUNT];
};

struct disk_sync {
    struct file_call call;
    struct sync_counts before;
    struct waitlist done;
    struct timer deadline;
};

static void *create_part(void *sandbox G_GNUC_UNUSED) {
    return g_new0(struct sync_counts, 1);
}

static struct sync_counts *counts_of(struct sandbox *sandbox) {
    static const struct part_kind kind = {"written", create_part, g_free};
    return part_get(&sandbox->parts, &kind, sandbox);
}

void changes_note_written(struct sandbox *sandbox, enum file_tree tree) {
    counts_of(sandbox)->written[tree]++;
    /* The other tree may show the same files. */
    sandbox->files_expired_ticks[!tree] = ++sandbox->account->ticks;
}

static void conclude(struct disk_sync *sync, const struct fault *fault) {
    struct fault note;
    timer_stop(&sync->deadline);
    if (fault && !waitlist_is_empty(&sync->done)) {
        fault_set(&note, 0, "a copy of its disk may lack the latest writes",
                  "the guest's disk was not synced: %s", fault->cause);
        sandbox_report(sync->call.sandbox, "ctl", &note);
    }
    waitlist_wake(&sync->done, NULL);
}

static void on_deadline(void *context) {
    struct disk_sync *sync = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "", "it took too long");
    sync->call.backend->cancel(&sync->call);
    conclude(sync, &fault);
}

static void on_synced(struct file_call *call, const struct file_result *result) {
    g_autofree struct disk_sync *sync = CONTAINER_OF(call, struct disk_sync, call);
    uint64_t *synced = counts_of(call->sandbox)->synced;
    for (size_t tree = 0; !result->fault && tree < TREE_COUNT; tree++)
        synced[tree] = MAX(synced[tree], sync->before.written[tree]);
    conclude(sync, result->fault);
    sandbox_unref(call->sandbox);
}

void changes_sync(struct sandbox *sandbox, struct waiter *waiter) {
    const struct sync_counts *counts = counts_of(sandbox);
    enum file_tree tree =
        counts->written[TREE_ROOTFS] > counts->synced[TREE_ROOTFS] ? TREE_ROOTFS : TREE_WORKSPACE;
    if (counts->written[tree] == counts->synced[tree] ||
        !sandbox_is_running(sandbox, &(struct fault){0})) {
        waiter->wake(waiter, NULL);
        return;
    }
    struct disk_sync *sync = g_new0(struct disk_sync, 1);
    sync->before = *counts;
    sync->call = (struct file_call){
        sandbox_ref(sandbox),
        {OP_SYNC, FILE_WHOLE_DISK, tree, "", .how = tree == TREE_ROOTFS},
        .reserved = true,
        .done = on_synced,
    };
    waitlist_add(&sync->done, waiter);
    timer_start(&sync->deadline, sandbox->account->settings.timeout_ms, on_deadline, sync);
    file_call_start(&sync->call, guest_files(sandbox, tree));
}
