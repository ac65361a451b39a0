/* A job over the channel: what its owner does with it. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/core/guest/changes.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

static const struct account_settings *settings_of(const struct channel_job *job) {
    return &job->owner.sandbox->account->settings;
}

struct channel_job *job_ref(struct channel_job *job) {
    return g_rc_box_acquire(job);
}

static void clear(void *memory) {
    struct channel_job *job = memory;
    assert(!job->is_joined && !job->owner.events);
    waiter_leave(&job->changes_made);
    stream_finish(&job->stream);
    g_free(job->failure);
    sandbox_unref(job->owner.sandbox);
}

void job_unref(struct channel_job *job) {
    g_rc_box_release_full(job, clear);
}

void job_trace(const struct channel_job *job, const char *state, int code) {
    static const char *const roles[] = {"terminal", "connection", "command", "files", "script"};
    guest_trace_job(&job->owner, "channel", roles[job->role], state, code);
}

void job_set_state(struct channel_job *job, enum job_state state) {
    static const char *const names[] = {"queued",      "starting", "recalled", "attaching",
                                        "catching_up", "running",  "gone"};
    assert(state != JOB_STARTING || job->state == JOB_QUEUED);
    assert(state != JOB_CATCHING_UP || job->state == JOB_ATTACHING);
    assert(state != JOB_RUNNING || job->state == JOB_STARTING || job->state == JOB_CATCHING_UP);
    assert(state != JOB_QUEUED || job->state == JOB_QUEUED || job->state == JOB_STARTING);
    job->state = state;
    job_trace(job, names[state], 0);
}

void job_check(const struct channel_job *job G_GNUC_UNUSED) {
    assert(job->is_joined && job->owner.events && job->channel->state != CHANNEL_CLOSED);
    assert((job->state == JOB_QUEUED) == (job->stream.state == STREAM_UNKNOWN));
    assert(job->state != JOB_RECALLED && job->state != JOB_GONE);
}

void job_offer_turn(struct channel_job *job) {
    if (!job->is_joined || job->turn.data)
        return;
    job->turn.data = job;
    g_queue_push_tail_link(&job->channel->ready, &job->turn);
}

static void send_soon(struct channel_job *job) {
    job_offer_turn(job);
    if (!job->is_joined)
        return;
    channel_want(job->channel);
    waitlist_wake(&job->channel->wanted, NULL); /* a job is activity anyway, and a feed is not */
    traffic_send(job->channel);
}

/* A break in between has its own limit, so this one has room for it. */
void job_await_answer(struct channel_job *job) {
    const struct account_settings *settings = settings_of(job);
    if (!job->is_killed && job->role != ROLE_SCRIPT)
        timer_start(&job->deadline, 3 * settings->timeout_ms + settings->reconnect_ms,
                    job_on_deadline, job);
}

bool job_may_exist(const struct channel_job *job) {
    return job->state != JOB_QUEUED && job->state != JOB_GONE;
}

bool job_is_users(const struct channel_job *job) {
    return job->role != ROLE_FILES && job->role != ROLE_SCRIPT;
}

/* A file server's output is held while it has no call to answer. */
bool job_needs_channel_open(const struct channel_job *job) {
    return job->role != ROLE_FILES || !job->stream.is_held ||
           (job->is_pinned && job->owner.sandbox->account->state == ACCOUNT_OPEN);
}

bool job_waits_for_guest(const struct channel_job *job) {
    if (job->role == ROLE_FILES)
        return !job->stream.is_held;
    return job->role == ROLE_COMMAND || job->role == ROLE_SCRIPT ||
           job->stream.state == STREAM_TAKING || !channel_job_status(&job->base).is_settled;
}

bool job_needs_no_terminal(const struct channel_job *job) {
    return job->role == ROLE_COMMAND || job->role == ROLE_FILES;
}

bool job_keeps_awake(const struct channel_job *job) {
    return (job->role == ROLE_COMMAND || clock_ms() < job->awake_until) &&
           job->stream.phase == PHASE_RUNNING;
}

void job_fail_soon(struct channel_job *job, const struct fault *fault) {
    g_free(job->failure);
    job->failure = g_memdup2(fault, sizeof *fault);
    timer_start(&job->deadline, 0, job_on_deadline, job);
}

static void join(struct channel_job *job) {
    struct channel *channel = job->channel;
    const struct fault *outage = api_status(channel->sandbox->account->api).outage;
    struct fault fault;
    assert(!job->is_joined);
    if (!channel_is_usable(channel->sandbox, &fault)) {
        job_fail_soon(job, &fault);
    } else if (outage && channel->state != CHANNEL_OPEN) {
        job_fail_soon(job, outage);
    } else if (g_hash_table_contains(channel->jobs, &job->stream.id)) {
        fault_set(&fault, EBUSY, "remove one of them", "it is attached under another name");
        job_fail_soon(job, &fault);
    } else {
        g_hash_table_insert(channel->jobs, &job->stream.id, job);
        job->is_joined = true;
        channel->socket_count += job->role == ROLE_SOCKET;
        job->joined_at = clock_ms();
        job_await_answer(job);
        send_soon(job);
        if (job->role == ROLE_COMMAND)
            traffic_keep_awake(channel);
    }
}

void job_leave(struct channel_job *job) {
    struct channel *channel = job->channel;
    timer_stop(&job->deadline);
    waiter_leave(&job->waking.waiter);
    if (!job->is_joined)
        return;
    job->is_joined = false;
    channel->socket_count -= job->role == ROLE_SOCKET;
    g_hash_table_remove(channel->jobs, &job->stream.id);
    if (g_steal_pointer(&job->turn.data))
        g_queue_unlink(&channel->ready, &job->turn);
    flow_forget(job);
    if (job_is_users(job))
        channel->used_at = clock_ms();
    channel_review(channel);
}

static void on_changes_made(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct channel_job *job = CONTAINER_OF(waiter, struct channel_job, changes_made);
    stream_lift_fence(&job->stream);
    if (job->stream.fences > 0)
        changes_await_sent(job->owner.sandbox, NO_TREE, waiter);
    send_soon(job);
}

/*
 * Input arrives after the writes to files that were made before it. One fence waits for the changes
 * under way now, and a second gathers what comes meanwhile.
 */
static void follow_changes(struct channel_job *job) {
    if (!job_is_users(job) || !changes_flush(job->owner.sandbox) || job->stream.fences > 1)
        return;
    stream_add_fence(&job->stream);
    job->changes_made.wake = on_changes_made;
    if (job->stream.fences == 1)
        changes_await_sent(job->owner.sandbox, NO_TREE, &job->changes_made);
}

static void queue(struct guest_job *base, const struct wire_frame *frame) {
    struct channel_job *job = (void *)base;
    follow_changes(job);
    stream_queue(&job->stream, frame);
    send_soon(job);
}

static void write_input(struct guest_job *base, const void *bytes, size_t size) {
    if (size > 0)
        queue(base, &(struct wire_frame){WIRE_INPUT, .bytes = bytes, .size = size});
}

static void resize(struct guest_job *base, int cols, int rows) {
    queue(base, &(struct wire_frame){
                    WIRE_RESIZE,
                    .fields = {[COUNTED_VALUE] = (uint64_t)cols, [COUNTED_ROWS] = (uint64_t)rows}});
}

static void end_input(struct guest_job *base) {
    queue(base, &(struct wire_frame){.type = WIRE_END_INPUT});
}

static size_t backlog(const struct guest_job *base) {
    return ((const struct channel_job *)base)->stream.backlog;
}

static void hold(struct guest_job *base, bool held) {
    struct channel_job *job = (void *)base;
    if (held == job->stream.is_held)
        return;
    job->stream.is_held = held;
    job_offer_turn(job);
    traffic_send(job->channel);
}

static void on_undelivered(void *context) {
    struct channel_job *job = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "it will be sent when the link is back",
              "the guest has not answered");
    waitlist_wake(&job->delivered, &fault);
}

/* A frame that overtakes waiting input. `waiter`, if any, is woken once the guest has it. */
static void send_urgent(struct guest_job *base, enum wire_type type, uint64_t value,
                        struct waiter *waiter) {
    struct channel_job *job = (void *)base;
    stream_send_urgent(&job->stream, type, value);
    if (waiter) {
        job->awaited_count = job->stream.count;
        waitlist_add(&job->delivered, waiter);
        if (!timer_is_running(&job->delivery_deadline))
            timer_start(&job->delivery_deadline, settings_of(job)->timeout_ms, on_undelivered, job);
    }
    send_soon(job);
}

static void kill_job(struct guest_job *base) {
    struct channel_job *job = (void *)base;
    if (job->is_killed || !job->is_joined)
        return;
    job->is_killed = true;
    job_trace(job, "killing", 0);
    if (!job_may_exist(job)) {
        struct fault fault;
        fault_set(&fault, ETIMEDOUT, "try again", "the command did not start in time");
        job_end(job, &(struct guest_end){&fault, .never_started = true});
    } else if (job->channel->state == CHANNEL_ASLEEP && job->keeping != KEEPING_NOW) {
        job_end(job, &(struct guest_end){0}); /* its close kills it, once the sandbox runs */
    } else if (job->stream.phase == PHASE_RUNNING) {
        timer_start(&job->deadline, settings_of(job)->timeout_ms, job_on_deadline, job);
        send_urgent(base, WIRE_KILL, 0, NULL);
    }
}

static void send_signal(struct guest_job *base, int number, struct waiter *waiter) {
    send_urgent(base, WIRE_SIGNAL, (uint64_t)number, waiter);
}

void channel_job_keep(struct guest_job *base, bool is_kept, struct waiter *waiter) {
    struct channel_job *job = (void *)base;
    job->keeping = is_kept ? KEEPING_NOW : KEEPING_EARLIER;
    send_urgent(base, WIRE_KEEP, is_kept, waiter);
}

void channel_job_keep_awake(struct guest_job *base, int64_t until) {
    struct channel_job *job = (void *)base;
    job->awake_until = until;
    if (until)
        traffic_keep_awake(job->channel);
}

bool channel_job_close_output(struct guest_job *base) {
    if (!channel_job_status(base).is_on_channel ||
        ((struct channel_job *)base)->version < WIRE_VERSION_OF_SSH)
        return false;
    send_urgent(base, WIRE_CLOSE_OUTPUT, 0, NULL);
    return true;
}

void channel_job_limit_time(struct guest_job *base, int64_t timeout_sec) {
    send_urgent(base, WIRE_TIME_LIMIT, (uint64_t)timeout_sec, NULL);
}

void channel_job_attach(struct guest_job *base, int64_t may_start_until) {
    struct channel_job *job = (void *)base;
    job_set_state(job, JOB_ATTACHING);
    job->keeping = KEEPING_NOW;
    job->is_killed = false;
    job->may_start_until = may_start_until;
    g_clear_pointer(&job->failure, g_free);
    waiter_leave(&job->changes_made);
    stream_take_over(&job->stream, text_random_id());
    join(job);
}

void channel_job_let_go(struct guest_job *base) {
    struct channel_job *job = (void *)base;
    struct fault fault;
    fault_set(&fault, EPIPE, "look at its status", "it has ended");
    job_trace(job, "closed", 0);
    job->owner.events = NULL;
    job_leave(job);
    timer_stop(&job->delivery_deadline);
    waitlist_wake(&job->delivered, &fault);
    job_unref(job);
}

/* If the channel is lost first, its own clean-up ends all but what the guest may think kept. */
static void close_job(struct guest_job *base) {
    struct channel_job *job = job_ref((struct channel_job *)base);
    channel_job_let_go(base);
    if (job_may_exist(job) && job->keeping != KEEPING_NEVER)
        remote_clean_up(
            remote_announce(job->owner.sandbox, REMOTE_JOBS, text_of_id(job->stream.id).text),
            NULL);
    else if (job_may_exist(job))
        query_close(job->channel, job->stream.id, NULL);
    job_unref(job);
}

static const struct job_ops ops = {write_input, resize,   end_input,   backlog,
                                   hold,        kill_job, send_signal, close_job};

struct job_status channel_job_status(const struct guest_job *base) {
    if (!base || base->ops != &ops)
        return (struct job_status){.is_connected = true};
    const struct channel_job *job = (const void *)base;
    const struct channel_stream *stream = &job->stream;
    enum channel_state state = job->channel->state;
    bool is_settled = !job->is_joined || (stream->confirmed == stream->count && !stream->backlog);
    return (struct job_status){
        .is_on_channel = true,
        .is_connected =
            state == CHANNEL_CLOSED || state == CHANNEL_OPENING || state == CHANNEL_OPEN,
        .is_input_closed = stream->is_input_closed,
        .is_settled = is_settled,
        .is_consumed = is_settled && stream->queued == 0,
        .has_all_output = stream->received >= stream->end,
        .is_whole = job->role == ROLE_TERMINAL || stream->acknowledged <= WIRE_WHOLE_MAX,
        .save_error = job->save_error,
        .port = (uint16_t)stream->code,
    };
}

static struct channel_job *create(const struct guest_start *start, enum job_role role,
                                  enum job_state state) {
    struct channel_job *job = g_rc_box_new(struct channel_job);
    *job = (struct channel_job){
        {.ops = &ops},
        *start,
        channel_of(sandbox_ref(start->sandbox)),
        role,
        .stream = {start->id, .is_terminal = role == ROLE_TERMINAL},
        .keeping = start->is_kept ? KEEPING_NOW : KEEPING_NEVER,
    };
    job_set_state(job, state);
    flow_steer(job);
    return job;
}

static uint64_t append_strings(GString *out, const char *const *strings) {
    uint64_t count = 0;
    for (; strings && strings[count]; count++)
        g_string_append_len(out, strings[count], (gssize)strlen(strings[count]) + 1);
    return count;
}

struct guest_job *job_start_on_channel(const struct guest_start *start, const struct job_plan *plan,
                                       const struct fault *refusal) {
    struct channel_job *job = create(start, plan->role, JOB_QUEUED);
    struct wire_frame frame = plan->frame;
    g_autoptr(GString) bytes = g_string_new(NULL);
    append_strings(bytes, (const char *[]){start->name, plan->directory, NULL});
    frame.fields[START_ARGUMENTS] = append_strings(bytes, plan->argv);
    frame.fields[START_VARIABLES] = append_strings(bytes, (const char *const *)start->variables);
    frame.fields[START_IS_KEPT] = start->is_kept;
    if (plan->script)
        g_string_append_len(bytes, plan->script->str, (gssize)plan->script->len);
    frame.type = WIRE_START;
    frame.bytes = bytes->str;
    frame.size = bytes->len;
    job->needs_channel = plan->needs_channel;
    job->version = plan->version;
    stream_start(&job->stream, &frame, text_random_id());
    if (refusal)
        job_fail_soon(job, refusal);
    else
        join(job);
    return &job->base;
}

struct guest_job *channel_recall(const struct guest_start *start, bool is_terminal) {
    struct channel_job *job =
        create(start, is_terminal ? ROLE_TERMINAL : ROLE_COMMAND, JOB_RECALLED);
    job->needs_channel = true;
    return &job->base;
}
