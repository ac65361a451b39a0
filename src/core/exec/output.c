#include "miosafs/core/exec/output.h"

#include <assert.h>
#include <errno.h>

#define PIPE_SIZE (1024 * 1024)
/* Pieces of this size are gathered, up to so many bytes, before readers are woken. */
#define LARGE_PIECE 4096
#define GATHER_BYTES (128 * 1024)

static void update_flow(struct run_output *output) {
    struct guest_job *job = output->session->job;
    bool is_full = output->flushed.list != NULL;
    for (size_t i = 0; i < 2; i++)
        is_full |= scrollback_lag(&output->streams[i].pipe) >= PIPE_SIZE / 2;
    if (job && session_is_under_way(output->session))
        job->ops->hold(job, is_full);
}

static void refuse(struct run_output *output, const struct fault *reason) {
    output->is_refused = true;
    output->refused(output->session, reason);
}

static void on_flushed(struct waiter *flushed, const struct fault *fault) {
    struct run_output *output = CONTAINER_OF(flushed, struct run_output, flushed);
    update_flow(output);
    if (fault)
        refuse(output, fault);
}

void run_output_init(struct run_output *output, struct session *session,
                     void (*refused)(struct session *, const struct fault *)) {
    *output = (struct run_output){session, .log.limit = RUN_LOG_MAX, .refused = refused,
                                  .flushed.wake = on_flushed};
    for (size_t i = 0; i < 2; i++) {
        struct run_stream *stream = &output->streams[i];
        stream->spool = spool_create(session->sandbox->account->settings.state_dir);
        stream->pipe.limit = PIPE_SIZE;
        scrollback_attach(&stream->pipe, &stream->taken);
    }
}

void run_output_finish(struct run_output *output) {
    for (size_t i = 0; i < 2; i++) {
        spool_destroy(output->streams[i].spool);
        scrollback_finish(&output->streams[i].pipe);
    }
    scrollback_finish(&output->log);
}

void run_output_append(struct run_output *output, bool is_stderr, const void *bytes, size_t size) {
    struct spool *spool = output->streams[is_stderr].spool;
    if (output->is_refused)
        return;
    size_t taken = output->is_pipe ? size : MIN(size, (size_t)(RUN_OUTPUT_MAX - spool_size(spool)));
    if (output->is_pipe)
        scrollback_append(&output->streams[is_stderr].pipe, bytes, size);
    else
        spool_append(spool, bytes, taken);
    scrollback_append(&output->log, bytes, taken);
    assert(spool_size(spool) <= (output->is_pipe ? 0 : RUN_OUTPUT_MAX));
    assert((int64_t)output->log.end ==
           run_output_total(output, false) + run_output_total(output, true));
    session_wake_readers(output->session,
                         taken >= LARGE_PIECE && output->log.end % GATHER_BYTES >= taken);
    if (taken < size) {
        struct fault reason;
        fault_set(&reason, EFBIG, "send the output to a file in the guest, or write `pipe` to ctl",
                  "%s passed its limit of 1 GiB", is_stderr ? "stderr" : "stdout");
        refuse(output, &reason);
        return;
    }
    if (spool_is_full(spool) && !output->flushed.list)
        spool_flush(spool, &output->flushed);
    update_flow(output);
}

int64_t run_output_total(const struct run_output *output, bool is_stderr) {
    const struct run_stream *stream = &output->streams[is_stderr];
    return output->is_pipe ? (int64_t)stream->pipe.end : spool_size(stream->spool);
}

int64_t run_output_unread(const struct run_output *output, bool is_stderr, uint64_t position) {
    if (output->is_pipe)
        position = output->streams[is_stderr].taken.position;
    return run_output_total(output, is_stderr) - (int64_t)position;
}

void run_output_peek(struct run_output *output, bool is_stderr, uint64_t position, size_t size,
                     struct bytes_waiter *waiter) {
    struct run_stream *stream = &output->streams[is_stderr];
    if (output->is_pipe) {
        waiter->bytes = scrollback_peek(&stream->pipe, &stream->taken, size);
        waiter->waiter.wake(&waiter->waiter, NULL);
    } else {
        spool_read(stream->spool, (int64_t)position, size, waiter);
    }
}

void run_output_advance(struct run_output *output, bool is_stderr, size_t size) {
    struct run_stream *stream = &output->streams[is_stderr];
    if (!output->is_pipe)
        return;
    scrollback_advance(&stream->pipe, &stream->taken, size);
    update_flow(output);
}
