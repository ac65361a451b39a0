/* What befalls a job over the channel: the guest's frames, deadlines, and the channel's setbacks.
 */
#include "channel_private.h"

#include <errno.h>
#include <string.h>

#define ASK_AGAIN_MS 100
#define SIZE_MAX_CELLS 1000
#define AGE_MAX_SEC (366 * 86400)

void job_end(struct channel_job *job, const struct guest_end *end) {
    job_ref(job);
    job_leave(job);
    timer_stop(&job->delivery_deadline);
    waitlist_wake(&job->delivered, end->fault);
    if (job->owner.events)
        job->owner.events->ended(job->owner.context, end);
    job_unref(job);
}

/* A shell that nobody has used can be closed and started anew; a command may have acted. */
static bool has_done_nothing(const struct channel_job *job) {
    return !job->may_exist || (job->role == ROLE_TERMINAL && !job->has_started && !job->was_kept);
}

/* Ends it with no word from the guest, where it may live on. */
static void lose(struct channel_job *job, const struct fault *fault) {
    struct fault doubt = *fault;
    if (job->role == ROLE_COMMAND && job->may_exist && !job->is_kept)
        fault_doubt_outcome(&doubt);
    job_end(job, &(struct guest_end){&doubt, .never_started = has_done_nothing(job),
                                     .fate = job->may_exist && job->is_kept ? FATE_DETACHED
                                                                            : FATE_ENDED});
}

void job_on_deadline(void *context) {
    struct channel_job *job = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "look at the sandbox's status and metrics",
              "the guest did not answer in time");
    lose(job, job->failure ? job->failure : &fault);
}

static void on_woken(struct gate_pass *pass, const struct fault *fault) {
    struct channel_job *job = CONTAINER_OF(pass, struct channel_job, waking);
    if (fault)
        lose(job, fault);
    else
        job_await_answer(job);
}

/* Its start went into a connection that had ended as the sandbox fell asleep. Only the guest knows
 * whether it arrived, so it cannot be launched anew. */
static bool wakes_sandbox(struct channel_job *job) {
    const struct gate_pass *own = job->owner.pass;
    if (job->waking.waiter.list)
        return true;
    if (!own || own->intent != MAY_WAKE || own->has_woken || job->waking.has_woken ||
        job->is_dying || !stream_is_unconfirmed(&job->stream))
        return false;
    timer_stop(&job->deadline);
    job->waking = (struct gate_pass){job->owner.sandbox, MAY_WAKE, .done = on_woken};
    gate_enter(&job->waking);
    return true;
}

void job_suffer(struct channel_job *job, enum setback setback, const struct fault *fault) {
    const struct account *account = job->owner.sandbox->account;
    bool is_attaching = job->stream.state == STREAM_TAKING;
    bool is_overdue = clock_ms() - job->joined_at >= account->settings.timeout_ms ||
                      api_status(account->api).outage;
    bool has_plain_way = account->settings.channel == CHANNEL_AUTO && !job->needs_channel &&
                         (setback == SETBACK_UNAVAILABLE ||
                          (job_can_do_without(job) && clock_ms() < job->channel->refused_until));
    if (setback == SETBACK_DELAY && !(is_overdue && (is_attaching || has_done_nothing(job))))
        return;
    if (setback == SETBACK_ASLEEP && job->may_exist && wakes_sandbox(job))
        return;
    /* As on the plain path, a command outlasts a pause. With `nowake`, its start does not. */
    bool would_start_late = job->owner.pass && job->owner.pass->intent == MUST_NOT_WAKE &&
                            stream_is_unconfirmed(&job->stream);
    if (setback == SETBACK_ASLEEP && job->may_exist && !is_attaching && !would_start_late &&
        (job->is_kept || job->role == ROLE_COMMAND || job->base.outlasts_pause)) {
        if (!job->is_dying)
            timer_stop(&job->deadline);
        return;
    }
    struct fault why = *fault;
    if (setback == SETBACK_UNAVAILABLE)
        channel_is_available(job->owner.sandbox, &why);
    bool existed = job->may_exist;
    if (setback >= SETBACK_LOST && existed && !job->was_kept) {
        bool never_started = has_done_nothing(job);
        job->may_exist = false; /* the channel's clean-up has it */
        if (job->role == ROLE_COMMAND)
            fault_doubt_outcome(&why);
        job_end(job, &(struct guest_end){&why, .never_started = never_started,
                                         .fate = never_started && has_plain_way ? FATE_REROUTED
                                                                                : FATE_ENDED});
    } else if (!existed && has_plain_way) {
        job_end(job, &(struct guest_end){&why, .never_started = true, .fate = FATE_REROUTED});
    } else {
        lose(job, &why);
    }
}

static void follow_progress(struct channel_job *job) {
    const struct channel_stream *stream = &job->stream;
    bool is_attached = job->caught_up_at > 0;
    if (!job->is_joined || stream->state != STREAM_FLOWING)
        return;
    if (!job->is_dying || stream->phase != PHASE_RUNNING)
        timer_stop(&job->deadline);
    if (!job->has_started && !is_attached && stream->phase != PHASE_UNSTARTED) {
        job->has_started = true;
        job->owner.events->started(job->owner.context);
    }
    if (!job->is_joined)
        return;
    if (stream_is_complete(stream)) {
        job_end_as_guest_says(job);
    } else if (!job->has_started && is_attached && stream->received + 1 >= job->caught_up_at) {
        job->has_started = true;
        job->owner.events->started(job->owner.context);
    } else if (!job->has_started && !stream->is_held) {
        job_await_answer(job);
    }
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
    g_autofree char *name = g_strndup(state->bytes, MIN(state->size, WIRE_PROGRAM_NAME_MAX));
    job->owner.events->foreground(job->owner.context, name, state->fields[STATE_IS_IN_SHELL]);
}

static bool take_state(struct channel_job *job, const struct wire_frame *frame) {
    uint64_t skipped;
    if (!stream_take_state(&job->stream, frame, &skipped))
        return false;
    if (job->stream.state != STREAM_FLOWING)
        return true;
    if (job->caught_up_at == UINT64_MAX)
        job->caught_up_at = job->stream.end + 1;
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

static void take_gone(struct channel_job *job, const struct wire_frame *frame) {
    bool was_taken = frame->fields[GONE_WAS_TAKEN] != 0;
    struct fault fault;
    if (job->stream.state == STREAM_UNKNOWN)
        return;
    /* In the same epoch no job has vanished, so its start was lost on the way. */
    if (!was_taken && job->stream.state == STREAM_RESUMING && stream_is_unconfirmed(&job->stream) &&
        job->epoch == job->channel->epoch) {
        stream_start_again(&job->stream);
        job->may_exist = false;
        if (job->is_dying) {
            job->is_dying = false;
            job->base.ops->kill(&job->base);
        }
    } else if (!was_taken && job->stream.state == STREAM_TAKING &&
               clock_ms() < job->may_start_until) {
        timer_start(&job->deadline, ASK_AGAIN_MS, ask_again, job);
    } else if (frame->fields[GONE_WAS_LOADED]) {
        fault_set(&fault, EIO, "read its status, which attaches it again",
                  "the sandbox has restarted, or miosafs-guest was killed");
        lose(job, &fault);
    } else {
        job->may_exist = false;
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
