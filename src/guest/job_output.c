/* Reading a job's output, holding it until it cannot be asked for again, and sending it. */
#include "miosafs/guest/job.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE (32 * 1024)
/* A terminal's output is not acknowledged, so this must cover all that a break can swallow. */
#define MEMORY_MAX (16 * 1024 * 1024)
/* Compressed, the network's buffers would hold more than that, so only this much of it is. */
#define COMPRESSED_MAX (4 * 1024 * 1024)
/* How far a terminal or a pipe gets ahead of its connection, and of none. */
#define AHEAD_MAX (64 * 1024)
#define AHEAD_UNCONNECTED_MAX (4 * 1024 * 1024)
/* What a pipe or a PTY can hold at the end. More is from background jobs, which may never stop. */
#define LAST_OUTPUT_MAX (1024 * 1024)
/* Both outputs at their limit, with the records' heads. */
#define KEPT_MAX ((uint64_t)5 << 29)

/* A keystroke's echo does not wait behind its acknowledgement. */
#define STATE_DELAY_MS 100
#define STATE_EVERY_BYTES (32 * 1024)

static bool has_room(const struct job *job) {
    const struct output_store *output = &job->output;
    bool may_wait = job->client || job->kind == KIND_SOCKET;
    bool is_ahead = output->end - job->sent >= (may_wait ? AHEAD_MAX : AHEAD_UNCONNECTED_MAX);
    if (job->kind == KIND_TERMINAL)
        return !is_ahead || job->drops_oldest;
    if (job->listener)
        return job_can_accept(job);
    return output->end - output->start + 2 * READ_SIZE <= MEMORY_MAX &&
           (job->kind == KIND_COMMAND || !is_ahead);
}

static bool can_send(const struct job *job) {
    return job->sent < MIN(job->output.end, job->limit);
}

static void on_stalled(struct alarm *alarm) {
    struct job *job = OWNER_OF(alarm, struct job, stalled);
    job->drops_oldest = true;
    job_update(job);
}

static void check_job(const struct job *job) {
    assert(!job->is_closed && (job->phase == PHASE_RUNNING || job->was_reaped));
    assert(job->client || (!job->turn.next && !job->bulk_turn.next && !job->cue_link.next));
    assert(job->acknowledged <= job->sent && job->sent <= job->output.end);
    assert(!job->saving.path ||
           (job->is_kept && job->kind == KIND_COMMAND && job->output.file >= 0));
    (void)job;
}

void job_update(struct job *job) {
    check_job(job);
    if (job_is_to_be_saved(job) && job->output.end > KEPT_MAX && job->final_phase != PHASE_NO_ROOM)
        job_kill(job, PHASE_NO_ROOM, EFBIG);
    bool is_held = job->client && job->limit != WIRE_NO_LIMIT;
    bool may_drop = job->is_kept && job->kind == KIND_TERMINAL && !is_held;
    job->drops_oldest &= may_drop;
    bool reads = has_room(job);
    if (reads || !may_drop)
        alarm_clear(&job->stalled);
    else if (!alarm_is_set(&job->stalled))
        alarm_set(&job->stalled, job->grace_ms, on_stalled);
    for (size_t i = 0; i < 2; i++)
        watch_set(&job->sources[i].watch, reads ? EPOLLIN : 0);
    if (job->client && (job->state_is_due || (can_send(job) && !job->bulk_turn.next)))
        chain_append(&job->client->ready, &job->turn);
}

void job_report_state(struct job *job) {
    job->state_is_due = true;
    if (job->client)
        chain_append(&job->client->ready, &job->turn);
}

static void on_state_due(struct alarm *alarm) {
    job_report_state(OWNER_OF(alarm, struct job, state_delay));
}

void job_report_state_soon(struct job *job, size_t bytes) {
    job->unreported += bytes;
    if (job->unreported >= STATE_EVERY_BYTES)
        job_report_state(job);
    else if (!alarm_is_set(&job->state_delay))
        alarm_set(&job->state_delay, STATE_DELAY_MS, on_state_due);
}

void job_append_mark(struct job *job, char mark) {
    uint8_t record[WIRE_RECORD_HEAD + 1] = {[WIRE_RECORD_HEAD] = (uint8_t)mark};
    wire_record_head(true, 1, record);
    output_store_append(&job->output, record, sizeof record);
}

static void end_source(struct job_source *source, int code) {
    struct job *job = source->job;
    if (job->kind == KIND_SOCKET && code)
        job->code = code;
    else if (job->kind == KIND_SOCKET && !job->code)
        job_append_mark(job, WIRE_END_OF_OUTPUT);
    watch_close(&source->watch);
}

/* Returns the number of bytes, and closes the source at its end. */
static size_t read_source(struct job_source *source) {
    struct job *job = source->job;
    uint8_t record[WIRE_RECORD_HEAD + READ_SIZE], *bytes = record + WIRE_RECORD_HEAD;
    ssize_t count = source->watch.fd < 0 ? 0 : read(source->watch.fd, bytes, READ_SIZE);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        end_source(source, count < 0 ? errno : 0);
    if (count <= 0)
        return 0;
    size_t size = (size_t)count;
    job_on_output(job);
    if (job->kind == KIND_TERMINAL) {
        uint64_t end = job->output.end + size;
        mode_log_follow(&job->modes, bytes, size, job->output.end);
        output_store_trim(&job->output, end - MIN(end, MAX(job->scrollback, MEMORY_MAX)));
        output_store_append(&job->output, bytes, size);
    } else {
        wire_record_head(source == &job->sources[1], size, record);
        output_store_append(&job->output, record, WIRE_RECORD_HEAD + size);
        job_save_output(job);
    }
    return size;
}

static void on_readable(struct fd_watch *watch) {
    struct job_source *source = OWNER_OF(watch, struct job_source, watch);
    read_source(source);
    if (watch->fd < 0)
        job_on_source_ended(source->job);
    job_follow_foreground(source->job);
    job_update(source->job);
}

void job_watch_output(struct job *job, const int fds[2]) {
    for (size_t i = 0; i < 2; i++)
        job->sources[i] = (struct job_source){{fds[i], on_readable, 0}, job};
    job_update(job);
}

void job_close_output(struct job *job) {
    if (job->kind != KIND_PIPE || job->sources[0].watch.fd < 0)
        return;
    watch_close(&job->sources[0].watch);
    job_on_source_ended(job);
}

void job_drain_output(struct job *job) {
    for (size_t i = 0; i < 2; i++) {
        size_t total = 0;
        for (size_t size = 1; size > 0 && total < LAST_OUTPUT_MAX; total += size)
            size = read_source(&job->sources[i]);
    }
    job_update(job);
}

void job_acknowledge(struct job *job, uint64_t offset, uint64_t limit) {
    uint64_t end = job->output.end;
    job->acknowledged = offset;
    job->limit = limit;
    if (job->kind == KIND_TERMINAL)
        output_store_trim(&job->output, MIN(offset, end - MIN(end, job->scrollback)));
    else if (job->kind != KIND_COMMAND || (!job->is_kept && offset > WIRE_WHOLE_MAX))
        output_store_trim(&job->output, offset);
    job_update(job);
}

static void send_state(struct job *job) {
    const struct job_foreground *foreground = &job->foreground;
    job->state_is_due = false;
    job->unreported = 0;
    alarm_clear(&job->state_delay);
    struct wire_frame state = {
        WIRE_STATE,
        job->id,
        {
            [STATE_COUNT] = job->count,
            [STATE_QUEUED] = job->queued,
            [STATE_FIRST] = job->output.first,
            [STATE_END] = job->output.end,
            [STATE_PHASE] = job->phase,
            [STATE_CODE] = (uint64_t)job->code,
            [STATE_IS_INPUT_CLOSED] = job->is_input_closed,
            [STATE_CUE] = job->phase == PHASE_RUNNING ? 0 : job_new_cue(job),
            [STATE_IS_IN_SHELL] = foreground->is_shell,
            [STATE_LEFT_OPEN] = job->left_output_open,
            [STATE_LOSS] = job->loss,
            [STATE_SAVE_ERROR] = (uint64_t)job->saving.error,
            [STATE_WAITING] =
                foreground->has_unseen_input ? WAITING_UNSEEN : foreground->look.waiting,
            [STATE_MAY_GO_ON] = foreground->look.may_go_on,
            [STATE_HAS_BACKGROUND] = foreground->look.has_background,
            [STATE_LAST_STATUS] = (uint64_t)foreground->last_status + 1,
            [STATE_LACKED_MEMORY] = job->lacked_memory,
            [STATE_IS_RELAY] = foreground->look.is_relay,
        },
        foreground->name,
        strlen(foreground->name),
    };
    job->client->send(job->client, &state);
}

static void put(void *context, const struct wire_frame *frame) {
    struct job_client *client = context;
    client->send(client, frame);
}

static uint64_t sendable(const struct job *job) {
    return MIN(job->output.end, job->limit) - job->sent;
}

static void send_output(struct job *job) {
    uint8_t bytes[WIRE_CHUNK];
    size_t size = (size_t)MIN(sendable(job), sizeof bytes);
    size = output_store_read(&job->output, job->sent, bytes, size);
    if (size == 0) { /* the disk has lost it, which the next state shows as a gap */
        job_lose_output(job);
        return;
    }
    link_send(&job->client->link,
              (struct wire_frame){WIRE_OUTPUT, job->id, {job->sent, job_new_cue(job)}, bytes, size},
              job->kind != KIND_TERMINAL || job->sent - job->acknowledged < COMPRESSED_MAX,
              loop_now_us(), (struct wire_sink){put, job->client});
    job->sent += size;
    job->drops_oldest = false;
    alarm_clear(&job->stalled);
}

/* States and small outputs go first, and at once. */
bool job_take_turn(struct job_client *client) {
    if (jobs_send_health(client))
        return true;
    struct chain *link = chain_next(&client->ready, &client->ready);
    bool is_bulk = !link;
    if (is_bulk && link_wait_us(&client->link, loop_now_us()) == 0)
        link = chain_next(&client->waiting, &client->waiting);
    if (!link)
        return false;
    struct job *job =
        is_bulk ? OWNER_OF(link, struct job, bulk_turn) : OWNER_OF(link, struct job, turn);
    chain_remove(link);
    if (job->sent < job->output.first) {
        job->sent = job->output.first;
        job->state_is_due = true;
    }
    if (job->state_is_due)
        send_state(job);
    if (can_send(job) && (is_bulk || job->express + sendable(job) <= LINK_EXPRESS_MAX)) {
        job->express = is_bulk ? 0 : job->express + (size_t)sendable(job);
        send_output(job);
    } else if (can_send(job)) {
        chain_append(&client->waiting, &job->bulk_turn);
    }
    job_update(job);
    return true;
}
