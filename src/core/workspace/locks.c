/*
 * Locks, which the guest takes. A flock belongs to the open file. The fcntl locks of one owner on
 * one node have a file of their own, so that all of the owner's descriptors share them.
 */
#include "file.h"
#include "miosafs/core/guest/changes.h"

#include <assert.h>
#include <errno.h>

static struct ws_file *find_lock_file(const struct ws_node *node, uint64_t owner,
                                      const struct ws_file *through) {
    for (const GList *link = node->opens->files.head; link; link = link->next) {
        struct ws_file *file = link->data;
        if (file->lock_owner && !file->is_closed &&
            (file->lock_owner == owner || file->locked_through == through) && (owner || through))
            return file;
    }
    return NULL;
}

static struct ws_file *lock_file_for(struct ws_file *file, uint64_t owner) {
    if (!owner)
        return file;
    struct ws_file *lock_file = find_lock_file(file->node, owner, NULL);
    if (!lock_file) {
        lock_file = file_create(file->node, file->flags & O_ACCMODE);
        lock_file->lock_owner = owner;
        lock_file->locked_through = file;
    }
    assert(lock_file->locked_through && !lock_file->locked_through->lock_owner);
    if (lock_file->state == FILE_DEFERRED)
        file_send_open(lock_file->locked_through);
    return lock_file;
}

void locks_end_through(struct ws_file *file) {
    for (struct ws_file *lock_file; (lock_file = find_lock_file(file->node, 0, file));)
        file_close(lock_file, NULL);
}

void ws_end_locks(struct ws_file *file, uint64_t owner, struct waiter *waiter) {
    struct ws_file *lock_file = find_lock_file(file->node, owner, NULL);
    bool waits = lock_file && lock_file->holds_locks;
    if (lock_file)
        file_close(lock_file, waits ? call_begin(file->node, NULL, waiter) : NULL);
    if (!waits)
        waiter->wake(waiter, NULL);
}

/*
 * SQLite's WAL mode shares memory through its -shm file, which cannot cross machines. With this
 * side's locks on it exclusive, whichever side comes second gets an error.
 */
static struct ws_request *create_request(struct ws_call *call, enum file_op_kind kind,
                                         request_done *done) {
    const struct ws_lock *lock = &call->lock;
    bool is_shared_memory =
        lock->owner && lock->range.l_type == F_RDLCK && g_str_has_suffix(call->node->name, "-shm");
    struct file_op op = {kind,
                         (lock->owner ? 0U : FILE_USES_FLOCK) | (lock->blocks ? FILE_BLOCKS : 0U),
                         .offset = lock->range.l_start, .size = lock->range.l_len,
                         .how = is_shared_memory ? F_WRLCK : lock->range.l_type};
    struct ws_file *lock_file = lock_file_for(call->file, lock->owner);
    lock_file->locks_under_way += kind == OP_LOCK;
    lock_file->has_asked_to_write |= kind == OP_LOCK && op.how == F_WRLCK;
    return file_request(lock_file, op, done);
}

static void send_lock(struct ws_call *call);

/* Undoes a lock granted after its caller got EINTR, unless the file holds or awaits another. */
static void release_unclaimed(struct ws_file *lock_file, unsigned options) {
    if (!lock_file->has_unclaimed_lock || lock_file->locks_under_way > 0)
        return;
    lock_file->has_unclaimed_lock = false;
    if (!lock_file->holds_locks && !lock_file->is_closed)
        request_start(file_request(
            lock_file, (struct file_op){OP_LOCK, options & FILE_USES_FLOCK, .how = F_UNLCK}, NULL));
}

static void on_locked(struct ws_request *request, const struct file_result *result) {
    const struct file_op *op = &request->call.op;
    struct ws_file *lock_file = request->file;
    int code = result->fault ? result->fault->code : 0;
    assert(lock_file->locks_under_way > 0);
    lock_file->locks_under_way--;
    if (!code && op->how == F_UNLCK) {
        lock_file->holds_locks &= op->offset > 0 || op->size > 0;
    } else if (!code && !request->caller) {
        lock_file->has_unclaimed_lock = true;
    } else if (!code) {
        lock_file->holds_locks = true;
        node_note_rewritten(request->node); /* no report tells of a write through a mapping */
        sandbox_note_output(request->call.sandbox); /* it may guard any file */
    }
    release_unclaimed(lock_file, op->options);
    if (code == EINTR && request->caller) /* its owner has closed another descriptor meanwhile */
        send_lock(request->caller);
    else if (code == EAGAIN)
        call_end(request->caller, result->fault);
    else
        call_conclude(request->caller, result->fault);
}

static void send_lock(struct ws_call *call) {
    call_request(call, create_request(call, OP_LOCK, on_locked));
}

/*
 * A lock may guard any file, so all that was written goes first. A database's reader unlocks twice
 * for each query, and need not wait: that cannot fail, and later work in the guest follows it.
 */
static void unlock(struct ws_call *call) {
    const struct ws_file *lock_file =
        call->lock.owner ? find_lock_file(call->node, call->lock.owner, NULL) : call->file;
    if (!lock_file || !lock_file->holds_locks) {
        call_succeed(call);
        return;
    }
    workspace_on_flush(&call->node->workspace->listener);
    bool only_reads = call->lock.owner && !lock_file->has_asked_to_write &&
                      lock_file->state == FILE_OPEN &&
                      workspace_use(call->node->workspace) == FILES_CONNECTED &&
                      call->node->workspace->unanswered_size == 0;
    call->lock.blocks = false;
    struct ws_request *request = create_request(call, OP_LOCK, on_locked);
    request->is_awaited_by_guest = true;
    if (!only_reads) {
        call_request(call, request);
        return;
    }
    request_start(request);
    call_succeed(call);
}

void ws_lock(struct ws_file *file, const struct ws_lock *lock, struct waiter *waiter) {
    struct ws_call *call = call_begin(file->node, file, waiter);
    call->lock = *lock;
    if (lock->range.l_type == F_UNLCK)
        unlock(call);
    else if (!workspace_can(file->node->workspace, CAN_LOCK))
        call_conclude(call, &file_lock_unsupported);
    else
        changes_await_leases(ws_sandbox(file->node), call_then(call, send_lock));
}

static void on_tested(struct ws_request *request, const struct file_result *result) {
    const uint64_t *figures = result->figures;
    if (request->caller && !result->fault)
        *(struct flock *)request->caller->out = (struct flock){
            .l_type = (short)figures[0], .l_start = (off_t)figures[1], .l_len = (off_t)figures[2]};
    call_on_answered(request, result);
}

void ws_test_lock(struct ws_file *file, const struct ws_lock *lock, struct flock *found,
                  struct waiter *waiter) {
    struct ws_call *call = call_begin(file->node, file, waiter);
    call->lock = *lock;
    call->out = found;
    if (!workspace_can(file->node->workspace, CAN_LOCK))
        call_conclude(call, &file_lock_unsupported);
    else
        call_request(call, create_request(call, OP_TEST_LOCK, on_tested));
}
