/* A channel's life: it opens for its first user, and closes when none is left or it is lost. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"

#include <assert.h>

#define ASSUMED_ROUND_TRIP_US 50000

static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct channel *channel = CONTAINER_OF(waiter, struct channel, phase_changed);
    waitlist_add(&channel->sandbox->phase_changed, waiter);
    reconnect_on_phase_change(channel);
}

static void on_account_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct channel *channel = CONTAINER_OF(waiter, struct channel, account_changed);
    struct account *account = channel->sandbox->account;
    struct fault fault;
    account_is_open(account, &fault);
    waitlist_add(&account->state_changed, waiter);
    if (account->state == ACCOUNT_STOPPED)
        channel_close(channel, ON_LOST, &fault, NULL);
    else
        channel_review(channel);
}

static void *create_channel(void *sandbox) {
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .sandbox = sandbox,
        .state = CHANNEL_CLOSED,
        .history = {.start = sandbox_runtime(sandbox)->ignores_terminal_command
                                 ? BRIDGE_START_TYPED
                                 : BRIDGE_START_UNKNOWN,
                    .round_trip_us = ASSUMED_ROUND_TRIP_US},
        .jobs = g_hash_table_new(g_int64_hash, g_int64_equal),
        .phase_changed.wake = on_phase_changed,
        .account_changed.wake = on_account_changed,
    };
    return channel;
}

static void destroy_channel(void *part) {
    g_autofree struct channel *channel = part;
    assert(channel->state == CHANNEL_CLOSED && g_hash_table_size(channel->jobs) == 0);
    g_hash_table_unref(channel->jobs);
    g_bytes_unref(channel->health);
}

static const struct part_kind kind = {"channel", create_channel, destroy_channel};

static struct channel *expire_fallback(struct channel *channel) {
    if (channel && channel->state == CHANNEL_CLOSED)
        fallback_expire(&channel->history.fallback, channel->sandbox->resumes, clock_ms());
    return channel;
}

struct channel *channel_of(struct sandbox *sandbox) {
    return expire_fallback(part_get(&sandbox->parts, &kind, sandbox));
}

struct channel *channel_find(const struct sandbox *sandbox) {
    return expire_fallback(part_find(&sandbox->parts, &kind));
}

static void check_channel(const struct channel *channel G_GNUC_UNUSED) {
#ifndef NDEBUG
    const struct channel_retry *retry = &channel->retry;
    enum channel_state state = channel->state;
    bool has_bridge = channel->connection.bridge != NULL, is_closed = state == CHANNEL_CLOSED;
    int steps = (retry->deleted.list != NULL) + timer_is_running(&retry->delay) +
                (retry->gate.waiter.list != NULL) + has_bridge;
    assert(steps <= (is_closed ? 0 : 1));
    assert(state == CHANNEL_OPENING || state == CHANNEL_RECONNECTING ||
           has_bridge == (state == CHANNEL_OPEN));
    assert(has_bridge || !timer_is_running(&channel->connection.answer_deadline));
    assert(state == CHANNEL_RECONNECTING || !timer_is_running(&retry->countdown));
    assert(!is_closed || (!channel->remote && !timer_is_running(&channel->review)));
    assert(channel->sandbox->has_open_channel == (state == CHANNEL_OPEN));
    assert(channel->ready.length <= g_hash_table_size(channel->jobs));
    assert(channel->socket_count <= g_hash_table_size(channel->jobs));
#endif
}

void channel_transition(struct channel *channel, enum channel_event event,
                        const struct fault *why) {
    enum channel_state next = channel_next_state(channel->state, event);
    const char *error = trace_errno(why ? why->code : 0);
    trace("channel_event sandbox=%s event=%s error=%s", channel->sandbox->facts->id,
          channel_event_name(event), error);
    check_channel(channel);
    assert(next != CHANNEL_NEVER);
    if (next == channel->state || next == CHANNEL_NEVER)
        return;
    channel->state = next;
    channel->sandbox->has_open_channel = next == CHANNEL_OPEN;
    trace("channel sandbox=%s state=%s error=%s", channel->sandbox->facts->id,
          channel_state_name(next), error);
}

bool channel_has_job(const struct channel *channel, bool (*is_meant)(const struct channel_job *)) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, channel->jobs);
    for (void *job; g_hash_table_iter_next(&all, NULL, &job);) {
        if (is_meant(job))
            return true;
    }
    return false;
}

/* With a reference to each, as telling one may end another. */
static GPtrArray *list_jobs(const struct channel *channel) {
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_unref);
    GHashTableIter all;
    g_hash_table_iter_init(&all, channel->jobs);
    for (void *job; g_hash_table_iter_next(&all, NULL, &job);)
        g_ptr_array_add(jobs, job_ref(job));
    return jobs;
}

void channel_tell_jobs(struct channel *channel,
                       void (*tell)(struct channel_job *job, const struct fault *why),
                       const struct fault *why) {
    g_autoptr(GPtrArray) jobs = list_jobs(channel);
    for (guint i = 0; i < jobs->len; i++) {
        if (((struct channel_job *)jobs->pdata[i])->is_joined)
            tell(jobs->pdata[i], why);
    }
}

struct awake_facts channel_awake_facts(const struct channel *channel) {
    int64_t now = clock_ms();
    return (struct awake_facts){
        .state = channel->state,
        .idle_limit_ms = sandbox_idle_limit_sec(channel->sandbox) * 1000,
        .keepalive_ms = channel->sandbox->account->settings.keepalive_ms,
        .linger_ms = channel->sandbox->account->settings.linger_ms,
        .since_input_ms = now - channel->input_at,
        .since_hello_ms = now - channel->connection.hello_at,
        .starts_without_input = channel->history.start == BRIDGE_START_RUNS,
        .has_one_terminal = sandbox_runtime(channel->sandbox)->has_one_terminal,
        .job_count = g_hash_table_size(channel->jobs),
        .query_count = channel->queries.length,
    };
}

void channel_want(struct channel *channel) {
    struct account *account = channel->sandbox->account;
    if (channel->state == CHANNEL_ASLEEP || channel->state == CHANNEL_IDLE)
        reconnect_soon(channel);
    if (channel->state != CHANNEL_CLOSED)
        return;
    channel_transition(channel, ON_WANTED, NULL);
    sandbox_ref(channel->sandbox);
    account_hold(account);
    waitlist_add(&channel->sandbox->phase_changed, &channel->phase_changed);
    waitlist_add(&account->state_changed, &channel->account_changed);
    channel->id = text_random_id();
    channel->input_at = clock_ms();
    channel->history.fallback.strikes = 0;
    reconnect_begin(channel);
}

static bool would_be_left(const struct channel_job *job) {
    return job_may_exist(job) && job->keeping != KEEPING_NOW;
}

static bool has_been_answered(const struct channel_job *job) {
    return job->stream.confirmed > 0;
}

/* Whether the guest may have jobs of this channel's that nobody else will end. */
static bool leaves_jobs(const struct channel *channel) {
    bool no_frame_arrived = channel->history.fallback.is_unavailable &&
                            channel->history.proof != PROOF_SELF_TEST &&
                            !channel_has_job(channel, has_been_answered);
    return !no_frame_arrived &&
           (channel_has_job(channel, would_be_left) || queries_close_jobs(&channel->queries));
}

bool channel_has_users(const struct channel *channel) {
    return channel->queries.length > 0 || channel_has_job(channel, job_needs_channel_open);
}

static int64_t unused_ms(const struct channel *channel) {
    return channel->used_at ? clock_ms() - channel->used_at : INT64_MAX;
}

bool channel_is_at_rest(const struct channel *channel) {
    return !channel_has_users(channel) && unused_ms(channel) >= RECENT_MS;
}

static int64_t linger_left_ms(const struct channel *channel) {
    struct awake_facts facts = channel_awake_facts(channel);
    return channel->sandbox->account->state == ACCOUNT_OPEN
               ? MAX(awake_linger_ms(&facts) - unused_ms(channel), 0)
               : 0;
}

/* A whole fleet of feeds may end at once, so their terminals are deleted from spare rate budget. */
static bool can_delete_later(const struct channel *channel) {
    return channel->connection.is_fed && channel_is_at_rest(channel) &&
           !sandbox_runtime(channel->sandbox)->has_one_terminal;
}

void channel_disconnect(struct channel *channel, struct waiter *deleted) {
    timer_stop(&channel->connection.answer_deadline);
    flow_end(channel);
    silence_stop(channel);
    timer_stop(&channel->retry.delay);
    waiter_leave(&channel->retry.gate.waiter);
    if (channel->connection.bridge)
        bridge_close(g_steal_pointer(&channel->connection.bridge), deleted,
                     !deleted && can_delete_later(channel));
}

/* It lets go of all its users before any of them hears, as they may open it again. */
void channel_close(struct channel *channel, enum channel_event event, const struct fault *why,
                   struct waiter *deleted) {
    struct sandbox *sandbox = channel->sandbox;
    struct fault fault = why ? *why : channel->retry.cause, for_work = fault;
    if (event == ON_UNAVAILABLE)
        channel_is_usable(sandbox, &for_work);
    channel_transition(channel, event, why);

    bool needs_clean_up = leaves_jobs(channel);
    /* Idle file servers are not worth a connection of their own before their time is up. */
    bool can_wait =
        event != ON_LOST && !channel_has_users(channel) && sandbox->phase == SANDBOX_RUNNING;
    int64_t clean_up_in_ms = can_wait ? linger_left_ms(channel) : 0;
    struct remote *remote = g_steal_pointer(&channel->remote);
    const struct channel_feed_events *feed = g_steal_pointer(&channel->feed);
    GQueue queries = channel->queries;
    g_queue_init(&channel->queries);
    g_autoptr(GPtrArray) jobs = list_jobs(channel);
    for (guint i = 0; i < jobs->len; i++)
        job_leave(jobs->pdata[i]);
    timer_stop(&channel->keep_awake);
    timer_stop(&channel->review);
    timer_stop(&channel->retry.countdown);
    waiter_leave(&channel->retry.deleted);
    waiter_leave(&channel->phase_changed);
    waiter_leave(&channel->account_changed);
    channel_disconnect(channel, deleted);

    for (guint i = 0; i < jobs->len; i++)
        job_on_channel_closed(jobs->pdata[i], event == ON_UNAVAILABLE, &for_work);
    queries_fail(&queries, &for_work);
    if (feed)
        feed->ended(sandbox, &fault, event == ON_NO_TERMINAL);
    if (!needs_clean_up)
        remote_forget(remote);
    else if (clean_up_in_ms > 0 && channel->state == CHANNEL_CLOSED)
        remote_clean_up_later(remote, clean_up_in_ms, &channel->wanted);
    else
        remote_clean_up(remote, NULL);
    account_release(sandbox->account);
    sandbox_unref(sandbox);
}

static bool is_kept_by_feed(const struct channel *channel) {
    return channel->feed && channel->sandbox->account->state == ACCOUNT_OPEN &&
           (channel->state == CHANNEL_OPEN ||
            (channel->state == CHANNEL_OPENING && channel->retry.failures < ATTEMPTS_TO_OPEN));
}

static void review(void *context);

/*
 * It has no query, and no job but idle file servers. Those end first, and then it closes. It
 * reconnects for them only if they were used recently, and else leaves them to the clean-up.
 */
static void review_unused(struct channel *channel) {
    enum channel_state state = channel->state;
    bool has_jobs = g_hash_table_size(channel->jobs) > 0;
    bool is_connecting = state == CHANNEL_OPENING || state == CHANNEL_RECONNECTING;
    int64_t linger_ms = linger_left_ms(channel);
    int64_t wait_ms = state == CHANNEL_OPEN       ? linger_ms
                      : is_connecting && has_jobs ? MIN(linger_ms, RECENT_MS - unused_ms(channel))
                                                  : 0;
    if (wait_ms > 0)
        timer_start(&channel->review, wait_ms, review, channel);
    else if (has_jobs && !(is_connecting && linger_ms > 0))
        channel_tell_jobs(channel, job_lose, &channel->retry.cause);
    else if (has_jobs || !is_kept_by_feed(channel))
        channel_close(channel, ON_UNUSED, NULL, NULL);
}

/* Only jobs are worth waiting long for, and not even those while the mount ends. */
static bool waits_in_vain(const struct channel *channel) {
    bool is_stuck = channel->state == CHANNEL_ASLEEP ||
                    (channel->state != CHANNEL_OPEN && channel->retry.failures >= ATTEMPTS_TO_OPEN);
    return is_stuck && (g_hash_table_size(channel->jobs) == 0 ||
                        channel->sandbox->account->state != ACCOUNT_OPEN);
}

static void review(void *context) {
    struct channel *channel = context;
    struct awake_facts facts = channel_awake_facts(channel);
    check_channel(channel);
    if (!channel_has_users(channel))
        review_unused(channel);
    else if (waits_in_vain(channel))
        channel_close(channel, ON_LOST, &channel->retry.cause, NULL);
    else if (awake_closes_by_reopening(&facts) && queries_have_unsent_close(&channel->queries))
        reconnect_for_closes(channel);
    else
        traffic_send(channel);
}

void channel_review(struct channel *channel) {
    if (channel->state != CHANNEL_CLOSED)
        timer_start(&channel->review, 0, review, channel);
}
