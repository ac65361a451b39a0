/* What the guest's frames do to a job. */
#include "channel_private.h"

#include <errno.h>
#include <string.h>

#define ASK_AGAIN_MS 100
#define SIZE_MAX_CELLS 1000
#define AGE_MAX_SEC (366 * 86400)

void job_end(struct channel_job *job, const struct guest_end *end) {
    job_trace(job, "ended", end->fault ? end->fault->code : 0);
    job_ref(job);
    job_leave(job);
    timer_stop(&job->delivery_deadline);
    waitlist_wake(&job->delivered, end->fault);
    if (job->owner.events)
        job->owner.events->ended(job->owner.context, end);
    job_unref(job);
}

static void announce_start(struct channel_job *job) {
    job_set_state(job, JOB_RUNNING);
    job->owner.events->started(job->owner.context);
}

static void follow_progress(struct channel_job *job) {
    const struct channel_stream *stream = &job->stream;
    if (!job->is_joined || stream->state != STREAM_FLOWING)
        return;
    if (!job->is_killed || stream->phase != PHASE_RUNNING)
        timer_stop(&job->deadline);
    if (job->state == JOB_STARTING && stream->phase != PHASE_UNSTARTED)
        announce_start(job);
    if (!job->is_joined)
        return;
    if (stream_is_complete(stream))
        job_end_as_guest_says(job);
    else if (job->state == JOB_CATCHING_UP && stream->received >= job->catch_up_to)
        announce_start(job);
    else if (job->state != JOB_RUNNING && !stream->is_held)
        job_await_answer(job);
}

/* A command's gap ends where a record begins. It goes on, and its end tells of the gap. */
static void take_gap(struct channel_job *job, uint64_t size) {
    struct fault fault;
    fault_set(&fault, EIO, "try again", "the guest no longer has all of the output");
    job->has_gap = true;
    job->records = (struct wire_records){0};
    if (job->role == ROLE_TERMINAL)
        job->owner.events->skipped(job->owner.context, size);
    else if (job->role != ROLE_COMMAND)
        job_end(job, &(struct guest_end){.fault = &fault});
}

static void tell_foreground(const struct channel_job *job, const struct wire_frame *state) {
    if (!job->is_joined || job->role != ROLE_TERMINAL || !job->owner.events->foreground)
        return;
    const uint64_t *fields = state->fields;
    struct guest_foreground foreground = {
        .is_shell = fields[STATE_IS_IN_SHELL] != 0,
        .waiting = fields[STATE_WAITING] <= WAITING_SECRET
                       ? (enum wire_waiting)fields[STATE_WAITING]
                       : WAITING_UNKNOWN,
        .may_go_on = fields[STATE_MAY_GO_ON] != 0,
        .is_relay = fields[STATE_IS_RELAY] != 0,
        .has_background = fields[STATE_HAS_BACKGROUND] != 0,
        .last_exit_code = fields[STATE_LAST_STATUS] <= EXIT_CODE_MAX + 1
                              ? (int)fields[STATE_LAST_STATUS] - 1
                              : -1,
        .lacked_memory = fields[STATE_LACKED_MEMORY] != 0,
    };
    if (state->size > 0)
        memcpy(foreground.name, state->bytes, MIN(state->size, WIRE_PROGRAM_NAME_MAX));
    job->owner.events->foreground(job->owner.context, &foreground);
}

static bool take_state(struct channel_job *job, const struct wire_frame *frame) {
    uint64_t skipped;
    if (!stream_take_state(&job->stream, frame, &skipped))
        return false;
    if (job->stream.state != STREAM_FLOWING)
        return true;
    if (job->state == JOB_ATTACHING) {
        job->catch_up_to = job->stream.end;
        job_set_state(job, JOB_CATCHING_UP);
    }
    if (skipped > 0)
        take_gap(job, skipped);
    tell_foreground(job, frame);
    job_note_save_error(job, frame->fields[STATE_SAVE_ERROR]);
    if (job->stream.confirmed >= job->awaited_count) {
        timer_stop(&job->delivery_deadline);
        waitlist_wake(&job->delivered, NULL);
    }
    if (job->is_joined)
        job->owner.events->sent(job->owner.context);
    follow_progress(job);
    return true;
}

static bool take_output(struct channel_job *job, struct wire_frame *frame) {
    if (!stream_take_output(&job->stream, frame))
        return false;
    const uint8_t *bytes = frame->bytes;
    bool is_stderr = false;
    for (size_t left = frame->size, size; left > 0 && job->is_joined; bytes += size, left -= size) {
        size = job->role == ROLE_TERMINAL
                   ? left
                   : wire_records_next(&job->records, &bytes, &left, &is_stderr);
        if (size > 0)
            job->owner.events->output(job->owner.context, is_stderr, bytes, size);
    }
    if (frame->size > 0)
        follow_progress(job);
    return true;
}

bool job_describe(const struct wire_frame *frame, struct guest_description *description) {
    const uint64_t *fields = frame->fields;
    const char *name_end = memchr(frame->bytes, '\0', frame->size);
    if (!name_end || frame->id == 0)
        return false;
    *description = (struct guest_description){
        .id = frame->id,
        .is_terminal = fields[START_KIND] == KIND_TERMINAL,
        .takes_input = fields[START_HAS_INPUT] != 0,
        .name = frame->bytes,
        .cols = (int)CLAMP(fields[START_COLS], 2, SIZE_MAX_CELLS),
        .rows = (int)CLAMP(fields[START_ROWS], 2, SIZE_MAX_CELLS),
        .age_ms = (int64_t)MIN(fields[DESCRIPTION_AGE_MS], (uint64_t)AGE_MAX_SEC * 1000),
        .timeout_sec = (int64_t)MIN(fields[START_TIMEOUT_SEC], AGE_MAX_SEC),
        .script = name_end + 1,
        .script_size = frame->size - strlen(frame->bytes) - 1,
    };
    return true;
}

static bool take_description(struct channel_job *job, const struct wire_frame *frame) {
    struct guest_description description;
    if (job->stream.state != STREAM_TAKING)
        return true;
    if (!job_describe(frame, &description) ||
        description.is_terminal != (job->role == ROLE_TERMINAL))
        return false;
    job->stream.state = STREAM_RESUMING;
    job->owner.events->described(job->owner.context, &description);
    return true;
}

static void ask_again(void *context) {
    struct channel_job *job = context;
    job->stream.attach_is_due = true;
    job_await_answer(job);
    job_offer_turn(job);
    traffic_send(job->channel);
}

void job_queue_again(struct channel_job *job) {
    stream_start_again(&job->stream);
    job_set_state(job, JOB_QUEUED);
    if (job->is_killed) {
        job->is_killed = false;
        job->base.ops->kill(&job->base);
    }
}

static void take_gone(struct channel_job *job, const struct wire_frame *frame) {
    bool was_taken = frame->fields[GONE_WAS_TAKEN] != 0;
    struct fault fault;
    if (job->stream.state == STREAM_UNKNOWN)
        return;
    /* In the same epoch no job has vanished, so its start was lost on the way. */
    if (!was_taken && job->state == JOB_STARTING && job->stream.state == STREAM_RESUMING &&
        stream_is_unconfirmed(&job->stream) && job->epoch == job->channel->epoch) {
        job_queue_again(job);
    } else if (!was_taken && job->stream.state == STREAM_TAKING &&
               clock_ms() < job->may_start_until) {
        timer_start(&job->deadline, ASK_AGAIN_MS, ask_again, job);
    } else if (frame->fields[GONE_WAS_LOADED]) {
        fault_set(&fault, EIO, "read its status, which attaches it again",
                  "the sandbox has restarted, or miosafs-guest was killed");
        job_lose(job, &fault);
    } else {
        job_set_state(job, JOB_GONE);
        fault_set(&fault, EIO,
                  was_taken ? "write `adopt` to the sandbox's ctl to have it here again"
                            : "start it again",
                  "%s",
                  was_taken ? "another mount has attached it"
                            : "the guest no longer has it: it was removed, the sandbox restarted, "
                              "or miosafs-guest was killed");
        if (!was_taken && job->role == ROLE_COMMAND)
            fault_doubt_outcome(&fault);
        job_end(job, &(struct guest_end){&fault, .fate = was_taken ? FATE_TAKEN : FATE_ENDED});
    }
}

bool job_take_frame(struct channel_job *job, struct wire_frame *frame) {
    bool is_sound = true;
    if (frame->type == WIRE_OUTPUT)
        is_sound = take_output(job, frame);
    else if (frame->type == WIRE_STATE)
        is_sound = take_state(job, frame);
    else if (frame->type == WIRE_DESCRIPTION)
        is_sound = take_description(job, frame);
    else if (frame->type == WIRE_GONE)
        take_gone(job, frame);
    job_offer_turn(job);
    return is_sound;
}
