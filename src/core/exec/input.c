#include "miosafs/core/exec/input.h"
#include "miosafs/core/guest/channel/channel.h"

#include <assert.h>
#include <errno.h>

#define ROOM (256 * 1024)
#define BACKLOG_MAX (8 * 1024 * 1024)
#define PIECE (128 * 1024)

static void set_state(struct run_input *input, enum run_input_state state) {
    static const char *const names[] = {"closed", "open", "ending"};
    if (state != input->state)
        session_trace(input->session, "event=input_%s", names[state]);
    input->state = state;
}

static void drop_spool(struct run_input *input) {
    waiter_leave(&input->read.waiter);
    waiter_leave(&input->flushed);
    spool_destroy(g_steal_pointer(&input->spool));
}

void run_input_finish(struct run_input *input) {
    drop_spool(input);
    g_free(input->failure);
}

/* The plain path uploads the spool itself, and has no `write`. */
static struct guest_job *job_to_feed(const struct run_input *input) {
    struct guest_job *job = input->session->job;
    return job && job->ops->write && session_is_under_way(input->session) ? job : NULL;
}

static int64_t unfed(const struct run_input *input) {
    return input->spool ? spool_size(input->spool) - input->fed : 0;
}

static int64_t backlog(const struct run_input *input) {
    const struct guest_job *job = job_to_feed(input);
    return unfed(input) + (job ? (int64_t)job->ops->backlog(job) : 0);
}

bool run_input_has_room(const struct run_input *input) {
    if (input->session->state == SESSION_UNSTARTED)
        return !input->flushed.list;
    return backlog(input) < ROOM;
}

static void note_failure(struct run_input *input, const struct fault *fault) {
    if (!input->failure)
        input->failure = g_memdup2(fault, sizeof *fault);
}

static void on_read(struct waiter *waiter, const struct fault *fault) {
    struct run_input *input = CONTAINER_OF(waiter, struct run_input, read.waiter);
    g_autoptr(GBytes) piece = g_steal_pointer(&input->read.bytes);
    struct guest_job *job = job_to_feed(input);
    if (fault) { /* it gets no end of file, so it cannot take a part for the whole */
        note_failure(input, fault);
        sandbox_report(input->session->sandbox, input->session->path, fault);
        waitlist_wake(&input->drained, fault);
    } else if (job) {
        input->fed += (int64_t)g_bytes_get_size(piece);
        session_write(input->session, g_bytes_get_data(piece, NULL), g_bytes_get_size(piece));
        run_input_feed(input);
    }
}

void run_input_feed(struct run_input *input) {
    struct guest_job *job = job_to_feed(input);
    if (!job || input->is_feeding)
        return;
    input->is_feeding = true;
    input->read.waiter.wake = on_read;
    while (unfed(input) > 0 && job->ops->backlog(job) < ROOM && !input->read.waiter.list &&
           !input->failure)
        spool_read(input->spool, input->fed, PIECE, &input->read);
    input->is_feeding = false;
    assert(unfed(input) >= 0);
    input->session->keeping.has_unsent_input = unfed(input) > 0;
    if (unfed(input) == 0 && input->state == INPUT_ENDING) {
        set_state(input, INPUT_CLOSED);
        job->ops->end_input(job);
    }
    /* Until it runs, another launch may need all of it again. */
    if (unfed(input) == 0 && input->session->state == SESSION_RUNNING)
        drop_spool(input);
    if (run_input_has_room(input))
        waitlist_wake(&input->drained, NULL);
}

void run_input_open(struct run_input *input) {
    if (input->writers == 0)
        input->has_gap = false;
    if (input->state != INPUT_OPEN)
        input->spool = spool_create(input->session->sandbox->account->settings.state_dir);
    set_state(input, INPUT_OPEN);
    input->writers++;
}

void run_input_close(struct run_input *input) {
    assert(input->writers > 0);
    if (--input->writers > 0 || input->has_gap)
        return;
    input->was_closed = true;
    if (!session_is_under_way(input->session) || input->state != INPUT_OPEN)
        return;
    set_state(input, INPUT_ENDING);
    run_input_feed(input);
}

static bool explain_gap(struct fault *fault) {
    return fault_set(fault, ECONNRESET, "kill it, or open stdin again to go on",
                     "a part of its input may have been lost while it was detached");
}

static bool takes_input(const struct run_input *input, struct fault *fault) {
    const struct session *session = input->session;
    if (input->failure) {
        *fault = *input->failure;
        return false;
    }
    if (session_has_ended(session))
        return session_ended_cleanly(session, fault) &&
               fault_set(fault, EPIPE, "open stdin again for the next run",
                         "the command has ended");
    return !input->has_gap || explain_gap(fault);
}

static void on_flushed(struct waiter *flushed, const struct fault *fault) {
    struct run_input *input = CONTAINER_OF(flushed, struct run_input, flushed);
    if (fault)
        note_failure(input, fault);
    waitlist_wake(&input->drained, fault);
}

static bool spool_input(struct run_input *input, const void *bytes, size_t size,
                        struct fault *fault) {
    const struct fault *failure = spool_failure(input->spool);
    if (failure || spool_size(input->spool) + (int64_t)size > RUN_INPUT_MAX) {
        fault_set(fault, EFBIG, "keep stdin open, and write cmd first",
                  "at most 1 GiB of input can wait for a run");
        *fault = failure ? *failure : *fault;
        note_failure(input, fault);
        return false;
    }
    input->session->bytes_in += size;
    spool_append(input->spool, bytes, size);
    input->flushed.wake = on_flushed;
    if (spool_is_full(input->spool) && !input->flushed.list)
        spool_flush(input->spool, &input->flushed);
    run_input_feed(input);
    return true;
}

bool run_input_write(struct run_input *input, const void *bytes, size_t size, struct fault *fault) {
    struct guest_job *job = job_to_feed(input);
    if (!takes_input(input, fault)) {
        input->has_gap |= input->session->state == SESSION_LOST;
        return false;
    }
    if (job && channel_job_status(job).is_input_closed)
        return fault_set(fault, EPIPE, "stop writing", "the command has closed its input");
    if (input->spool)
        return spool_input(input, bytes, size, fault);
    if (!job)
        return fault_set(fault, ECONNRESET, "look at its status", "the command was lost");
    if (backlog(input) >= BACKLOG_MAX)
        return fault_set(fault, ENOBUFS, "wait until the command reads it",
                         "%d MiB of input are waiting", BACKLOG_MAX >> 20);
    input->session->bytes_in += size;
    session_write(input->session, bytes, size);
    return true;
}

bool run_input_prepare(struct run_input *input, struct guest_script *script, struct fault *fault) {
    waiter_leave(&input->read.waiter);
    input->fed = 0;
    input->was_closed = input->spool && input->writers == 0;
    set_state(input, input->writers > 0 ? INPUT_OPEN : input->spool ? INPUT_ENDING : INPUT_CLOSED);
    script->input = input->spool;
    script->has_live_input = input->state == INPUT_OPEN;
    return !input->failure ||
           fault_set(fault, input->failure->code, "write stdin and cmd again",
                     "a part of its input was refused: %s", input->failure->cause);
}

void run_input_resume(struct run_input *input, bool is_awaited) {
    struct fault gap;
    set_state(input, !is_awaited ? INPUT_CLOSED : input->was_closed ? INPUT_ENDING : INPUT_OPEN);
    explain_gap(&gap);
    if (is_awaited && input->has_gap)
        sandbox_report(input->session->sandbox, input->session->path, &gap);
}

void run_input_stop(struct run_input *input) {
    struct fault fault;
    if (input->session->state == SESSION_LOST &&
        (session_drop_input(input->session) || unfed(input) > 0)) {
        input->has_gap = true;
        input->was_closed = false;
    }
    set_state(input, INPUT_CLOSED);
    input->session->keeping.has_unsent_input = false;
    drop_spool(input);
    takes_input(input, &fault);
    waitlist_wake(&input->drained, &fault);
}
