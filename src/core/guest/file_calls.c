/* Every file call starts and ends here, so that each is in the trace. */
#include "miosafs/base/trace.h"
#include "miosafs/core/account/sandbox.h"
#include "miosafs/core/guest/files.h"

#include <assert.h>
#include <inttypes.h>

static const char *const kind_names[OP_COUNT] = {
    "list", "statfs", "read",     "checksum", "seek",  "test_lock", "lock",
    "sync", "close",  "catch_up", "forget",   "write", "allocate",  "copy",
    "make", "link",   "remove",   "rename",   "set"};

uint64_t file_call_id(struct file_call *call) {
    static uint64_t last_id;
    return call->id ? call->id : (call->id = ++last_id);
}

void file_call_start(struct file_call *call, const struct file_backend *backend) {
    const struct file_op *op = &call->op;
    assert(call->done && op->kind < OP_COUNT && (op->kind == OP_WRITE) == (op->batch != NULL));
    trace("file_call sandbox=%s io=%" PRIu64 " state=started backend=%s op=%s node=%" PRIu64
          " handle=%" PRIu64 " opens=%d size=%" PRId64,
          call->sandbox->facts->id, file_call_id(call), backend->name, kind_names[op->kind],
          op->file, op->handle, (op->options & FILE_OPENS) != 0,
          op->batch ? file_batch_size(op->batch) : op->size);
    call->started_at = trace_is_on && !call->backend ? clock_ms() : call->started_at;
    call->backend = backend;
    backend->start(call);
}

void file_call_hurry(struct file_call *call) {
    bool was_ahead = call->op.options & FILE_IS_AHEAD;
    call->op.options &= ~(unsigned)FILE_IS_AHEAD;
    if (was_ahead && call->backend && call->backend->hurry)
        call->backend->hurry(call);
}

void file_call_trace(struct file_call *call, const char *state) {
    trace("file_call sandbox=%s io=%" PRIu64 " state=%s", call->sandbox->facts->id,
          file_call_id(call), state);
}

void file_call_end(struct file_call *call, const struct file_result *result) {
    const struct file_op *op = &call->op;
    trace("file sandbox=%s op=%s behind=%d error=%s io=%" PRIu64 " size=%zu ms=%" PRId64,
          call->sandbox->facts->id, kind_names[op->kind], op->number != 0,
          trace_errno(result->fault ? result->fault->code : 0), file_call_id(call),
          result->content ? g_bytes_get_size(result->content) : 0,
          call->backend ? clock_ms() - call->started_at : 0);
    call->done(call, result);
}
