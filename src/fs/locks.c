/*
 * Locks on the files outside the workspaces, which hold on this machine. The kernel would keep them
 * itself, but it hands a mount either all locks or none.
 */
#include "miosafs/fs/calls.h"
#include "miosafs/fs/parked.h"

#include <errno.h>

#define LOCKS_MAX 4096

struct tree_lock {
    fuse_ino_t node;
    uint64_t file, owner; /* the second is 0 for a flock, which belongs to the first */
    short type;
    int64_t first, last;
};

struct lock_call {
    struct parked parked;
    struct tree_lock wanted;
    bool blocks;
};

static struct tree_lock lock_of(fuse_ino_t id, uint64_t file, uint64_t owner,
                                const struct flock *range) {
    return (struct tree_lock){id,
                              file,
                              owner,
                              range->l_type,
                              range->l_start,
                              range->l_len ? range->l_start + (range->l_len - 1) : INT64_MAX};
}

static bool overlap(const struct tree_lock *one, const struct tree_lock *other) {
    return one->node == other->node && !one->owner == !other->owner && one->first <= other->last &&
           other->first <= one->last;
}

static bool have_one_owner(const struct tree_lock *one, const struct tree_lock *other) {
    return one->owner ? one->owner == other->owner : one->file == other->file;
}

static const struct tree_lock *find_conflict(const struct fs *fs, const struct tree_lock *wanted) {
    for (const GList *link = fs->locks.head; link && wanted->type != F_UNLCK; link = link->next) {
        const struct tree_lock *held = link->data;
        if (overlap(held, wanted) && !have_one_owner(held, wanted) &&
            (held->type == F_WRLCK || wanted->type == F_WRLCK))
            return held;
    }
    return NULL;
}

static void keep_part(struct fs *fs, struct tree_lock part, int64_t first, int64_t last) {
    part.first = first;
    part.last = last;
    g_queue_push_head(&fs->locks, g_memdup2(&part, sizeof part));
}

/* Takes the range out of what its owner has. */
static void cut_out(struct fs *fs, const struct tree_lock *range) {
    for (GList *link = fs->locks.head, *next; link; link = next) {
        struct tree_lock *held = link->data;
        next = link->next;
        if (!overlap(held, range) || !have_one_owner(held, range))
            continue;
        if (held->first < range->first)
            keep_part(fs, *held, held->first, range->first - 1);
        if (held->last > range->last)
            keep_part(fs, *held, range->last + 1, held->last);
        g_queue_delete_link(&fs->locks, link);
        g_free(held);
    }
}

static void resume_lock(struct parked *parked, const struct fault *unused G_GNUC_UNUSED) {
    const struct lock_call *call = (struct lock_call *)parked;
    struct fs *fs = fs_of(parked->request);
    struct tree_lock wanted = call->wanted;
    bool conflicts = find_conflict(fs, &wanted) != NULL;
    if (conflicts && call->blocks) {
        waitlist_add(&fs->unlocked, &parked->waiter);
    } else if (conflicts || fs->locks.length >= LOCKS_MAX) {
        fuse_reply_err(parked_end(parked), conflicts ? EAGAIN : ENOLCK);
    } else {
        cut_out(fs, &wanted);
        if (wanted.type != F_UNLCK)
            keep_part(fs, wanted, wanted.first, wanted.last);
        fuse_reply_err(parked_end(parked), 0);
        waitlist_wake(&fs->unlocked, NULL);
    }
}

void tree_lock(fuse_req_t request, fuse_ino_t id, const struct fuse_file_info *file, uint64_t owner,
               const struct flock *range, bool blocks) {
    static const struct parked_kind kind = {sizeof(struct lock_call), resume_lock, .endless = true};
    struct lock_call *call = parked_begin(request, &kind);
    call->wanted = lock_of(id, file->fh, owner, range);
    call->blocks = blocks;
    /* As in the kernel, or two that both want more would wait for each other. */
    if (!owner && find_conflict(fs_of(request), &call->wanted)) {
        cut_out(fs_of(request), &call->wanted);
        waitlist_wake(&fs_of(request)->unlocked, NULL);
    }
    resume_lock(&call->parked, NULL);
}

void tree_getlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
                struct flock *range) {
    struct tree_lock wanted = lock_of(id, file->fh, file->lock_owner, range);
    const struct tree_lock *held = find_conflict(fs_of(request), &wanted);
    struct flock found = {.l_type = F_UNLCK};
    if (held)
        found = (struct flock){.l_type = held->type,
                               .l_start = held->first,
                               .l_len = held->last == INT64_MAX ? 0 : held->last - held->first + 1};
    fuse_reply_lock(request, &found);
}

void tree_end_locks(struct fs *fs, fuse_ino_t id, const struct fuse_file_info *file,
                    uint64_t owner) {
    guint count = fs->locks.length;
    for (GList *link = fs->locks.head, *next; link; link = next) {
        struct tree_lock *held = link->data;
        next = link->next;
        if (held->node == id && (owner ? held->owner == owner : held->file == file->fh)) {
            g_queue_delete_link(&fs->locks, link);
            g_free(held);
        }
    }
    if (fs->locks.length < count)
        waitlist_wake(&fs->unlocked, NULL);
}
