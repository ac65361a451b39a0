/* When a channel connects, when it tries again, and when it gives up. */
#include "channel_private.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"

#include <errno.h>

#define LINGER_MS 30000
#define ASSUMED_ROUND_TRIP_US 50000
/* Commands do not ask again so soon for a terminal that the service refused. */
#define REFUSED_MS (5 * 60 * 1000)

#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS 2000
#define OUTAGE_RETRY_MS 250 /* a try then sends nothing */
#define TRIES_TO_OPEN 3     /* and while the mount ends */
/* A channel that keeps breaking must not spend the rate budget: a burst, then one in PACE_MS. */
#define PACE_MS 1500
#define PACE_BURST 20
/* A connection that lasted this long was a success, so `reconnect=` begins anew. */
#define STEADY_MS 10000
#define PATIENCE_TICK_MS 250

/* A command waits for its paused sandbox, which another client may resume. */
#define PAUSED_POLL_MS 3000
#define DOZING_POLL_MAX_MS 60000

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault);
static void on_phase_changed(struct waiter *waiter, const struct fault *unused);
static void on_account_changed(struct waiter *waiter, const struct fault *unused);
static void on_deleted(struct waiter *waiter, const struct fault *unused);

static void *create_channel(void *owner) {
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .sandbox = owner,
        .jobs = g_hash_table_new(g_int64_hash, g_int64_equal),
        .start = sandbox_runs_soma(owner) ? BRIDGE_START_TYPED : BRIDGE_START_UNKNOWN,
        .round_trip_us = ASSUMED_ROUND_TRIP_US,
        .input_window = WINDOW_FIRST,
        .output_window = WINDOW_FIRST,
        .pass = {owner, MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .deleted.wake = on_deleted,
        .phase_changed.wake = on_phase_changed,
        .account_changed.wake = on_account_changed,
    };
    return channel;
}

static void destroy_channel(void *part) {
    g_autofree struct channel *channel = part;
    g_hash_table_unref(channel->jobs);
}

static const struct part_kind kind = {"channel", create_channel, destroy_channel};

static struct channel *with_present_verdict(struct channel *channel) {
    if (channel && channel->state == CHANNEL_CLOSED)
        verdict_review(&channel->verdict, channel->sandbox->resumes, clock_ms());
    return channel;
}

struct channel *channel_of(struct sandbox *sandbox) {
    return with_present_verdict(part_get(&sandbox->parts, &kind, sandbox));
}

struct channel *channel_find(const struct sandbox *sandbox) {
    return with_present_verdict(part_find(&sandbox->parts, &kind));
}

const char *channel_state_name(const struct channel *channel) {
    static const char *const names[] = {"closed", "opening", "open", "reconnecting"};
    return names[channel->state];
}

static struct account *account_of(const struct channel *channel) {
    return channel->sandbox->account;
}

static void enter(struct channel *channel, enum channel_state state, const struct fault *why) {
    channel->state = state;
    channel->sandbox->has_open_channel = state == CHANNEL_OPEN;
    trace("channel sandbox=%s state=%s error=%s", channel->sandbox->facts->id,
          channel_state_name(channel), trace_errno(why ? why->code : 0));
}

static gboolean is_user(void *id G_GNUC_UNUSED, void *job, void *unused G_GNUC_UNUSED) {
    return !job_is_idle(job);
}

static bool has_users(const struct channel *channel) {
    return channel->queries.length > 0 || g_hash_table_find(channel->jobs, is_user, NULL);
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

static bool has_job(const struct channel *channel, bool (*is_meant)(const struct channel_job *)) {
    g_autoptr(GPtrArray) jobs = list_jobs(channel);
    for (guint i = 0; i < jobs->len; i++) {
        if (is_meant(jobs->pdata[i]))
            return true;
    }
    return false;
}

static bool would_be_left(const struct channel_job *job) {
    return job->may_exist && !job->is_kept;
}

static bool is_busy(const struct channel_job *job) {
    if (job->role == ROLE_FILES)
        return !job->stream.is_held;
    return job->role > ROLE_SOCKET || job->stream.state == STREAM_TAKING ||
           !job->base.ops->keeping->is_settled(&job->base);
}

static void tell_jobs(struct channel *channel, enum setback setback, const struct fault *fault) {
    g_autoptr(GPtrArray) jobs = list_jobs(channel);
    for (guint i = 0; i < jobs->len; i++) {
        if (((struct channel_job *)jobs->pdata[i])->is_joined)
            job_suffer(jobs->pdata[i], setback, fault);
    }
}

static void disconnect(struct channel *channel, struct waiter *deleted) {
    timer_stop(&channel->answer_deadline);
    timer_stop(&channel->retry);
    waiter_leave(&channel->pass.waiter);
    bool can_wait = !deleted && channel->is_fed && !has_users(channel) &&
                    clock_ms() - channel->used_at >= LINGER_MS &&
                    !sandbox_runs_soma(channel->sandbox);
    if (channel->bridge)
        bridge_close(g_steal_pointer(&channel->bridge), deleted, can_wait);
}

/* It is closed before its users hear, as they may open it again. */
static void shut(struct channel *channel, enum setback setback, const struct fault *fault) {
    struct sandbox *sandbox = channel->sandbox;
    struct fault why = fault ? *fault : (struct fault){0};
    bool leaves_jobs = has_job(channel, would_be_left) || queries_close_jobs(&channel->queries);
    leaves_jobs &=
        channel->is_proven || !channel->verdict.is_unavailable; /* no frame of ours has arrived */
    struct remote *remote = g_steal_pointer(&channel->remote);
    const struct guest_feed *feed = g_steal_pointer(&channel->feed);
    g_autoptr(GPtrArray) jobs = list_jobs(channel);
    for (guint i = 0; i < jobs->len; i++)
        job_leave(jobs->pdata[i]);
    GQueue queries = channel->queries;
    g_queue_init(&channel->queries);
    disconnect(channel, NULL);
    timer_stop(&channel->keep_awake);
    timer_stop(&channel->review);
    timer_stop(&channel->patience);
    waiter_leave(&channel->deleted);
    waiter_leave(&channel->phase_changed);
    waiter_leave(&channel->account_changed);
    enter(channel, CHANNEL_CLOSED, fault);
    for (guint i = 0; i < jobs->len; i++)
        job_suffer(jobs->pdata[i], setback, &why);
    queries_fail(&queries, setback, &why);
    if (feed)
        feed->ended(sandbox, fault ? &why : &channel->cause, setback == SETBACK_REFUSED);
    if (leaves_jobs)
        remote_clean_up(remote, NULL);
    else
        remote_forget(remote);
    account_release(sandbox->account);
    sandbox_unref(sandbox);
}

bool channel_only_feeds(const struct channel *channel) {
    return channel->feed && g_hash_table_size(channel->jobs) == 0 && channel->queries.length == 0;
}

void channel_give_way(struct channel *channel, struct waiter *deleted) {
    struct fault fault;
    fault_set(&fault, EDQUOT, "close some terminals",
              "the organization has too many terminals, so the feed gave up its own");
    disconnect(channel, deleted);
    shut(channel, SETBACK_REFUSED, &fault);
}

static void connect_now(struct channel *channel) {
    g_autoptr(GByteArray) greeting = traffic_greeting(channel);
    channel->busy_until = MAX(channel->busy_until, clock_ms()) + PACE_MS;
    channel->bridge =
        bridge_open(channel->sandbox, greeting, &channel->start, &traffic_events, channel);
}

static void try_now(void *context) {
    struct channel *channel = context;
    struct api_status link = api_status(account_of(channel)->api);
    if (channel->verdict.is_unavailable)
        shut(channel, SETBACK_UNAVAILABLE, &channel->verdict.why);
    else if (link.is_abandoned)
        shut(channel, SETBACK_LOST, link.outage);
    else
        gate_enter(&channel->pass);
}

static void retry_later(struct channel *channel) {
    int64_t delay_ms =
        MIN(FIRST_RETRY_MS * ((1 << CLAMP(channel->failures, 0, 10)) - 1), LONGEST_RETRY_MS);
    if (api_status(account_of(channel)->api).outage)
        delay_ms = OUTAGE_RETRY_MS;
    delay_ms = MAX(delay_ms, channel->busy_until - clock_ms() - PACE_BURST * PACE_MS);
    if (!channel->deleted.list)
        timer_start(&channel->retry, channel->verdict.is_unavailable ? 0 : delay_ms, try_now,
                    channel);
}

static void on_deleted(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    retry_later(CONTAINER_OF(waiter, struct channel, deleted));
}

/* It counts ticks, not the clock, so time that this machine sleeps does not count. */
static void on_patience_tick(void *context) {
    struct channel *channel = context;
    channel->patience_ms -= PATIENCE_TICK_MS;
    if (channel->patience_ms > 0) {
        timer_start(&channel->patience, PATIENCE_TICK_MS, on_patience_tick, channel);
        return;
    }
    struct fault fault;
    fault_set(&fault, channel->cause.code, "check the network, or mount with a longer reconnect=",
              "the channel was lost, and did not come back in %g s: %s",
              (double)account_of(channel)->settings.reconnect_ms / 1000, channel->cause.cause);
    shut(channel, SETBACK_LOST, &fault);
}

static void begin_trying(struct channel *channel) {
    channel->rest = CHANNEL_TRIES;
    if (channel->state == CHANNEL_RECONNECTING && !timer_is_running(&channel->patience))
        timer_start(&channel->patience, PATIENCE_TICK_MS, on_patience_tick, channel);
}

static void rest_until(struct channel *channel, int64_t look_again_ms) {
    timer_stop(&channel->patience);
    channel->patience_ms = account_of(channel)->settings.reconnect_ms;
    channel->failures = 0;
    if (look_again_ms >= 0)
        timer_start(&channel->retry, look_again_ms, try_now, channel);
}

static void on_asleep(struct channel *channel, const struct fault *fault) {
    enum sandbox_phase phase = channel->sandbox->phase;
    if (phase == SANDBOX_STOPPED || phase == SANDBOX_BROKEN || phase == SANDBOX_GONE) {
        shut(channel, SETBACK_LOST, fault);
        return;
    }
    disconnect(channel, NULL);
    channel->cause = *fault;
    channel->rest = CHANNEL_SLEEPS;
    enter(channel, CHANNEL_RECONNECTING, fault);
    /* The mount's own pause may yet fail, which changes no phase. */
    bool is_unsettled = phase != SANDBOX_PAUSED;
    rest_until(channel, is_unsettled                        ? LONGEST_RETRY_MS / 4
                        : has_job(channel, job_keeps_awake) ? PAUSED_POLL_MS
                                                            : -1);
    channel_review(channel);
    tell_jobs(channel, SETBACK_ASLEEP, fault);
}

/* Where each connection is typed, it stops once the sandbox would have slept without them. */
static bool would_only_keep_awake(const struct channel *channel) {
    int64_t limit_sec = sandbox_idle_limit_sec(channel->sandbox);
    bool is_input = channel->start != BRIDGE_START_RUNS ||
                    g_hash_table_size(channel->jobs) > GREETING_RIDES_MAX / 64;
    return is_input && channel->state == CHANNEL_RECONNECTING && limit_sec > 0 &&
           clock_ms() - channel->input_at > limit_sec * 1000 && channel->queries.length == 0 &&
           !has_job(channel, is_busy);
}

static void on_attempt_failed(struct channel *channel, const struct fault *fault) {
    channel->cause = *fault;
    channel->failures++;
    channel_review(channel);
    retry_later(channel);
    tell_jobs(channel, SETBACK_DELAY, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct channel *channel = CONTAINER_OF(pass, struct channel, pass);
    if (pass->is_shut) {
        on_asleep(channel, fault);
    } else if (channel->rest == CHANNEL_SLEEPS && fault) {
        rest_until(channel, has_job(channel, is_busy) ? PAUSED_POLL_MS : -1);
    } else if (would_only_keep_awake(channel)) {
        channel->rest = CHANNEL_DOZES;
        rest_until(channel,
                   MIN(sandbox_idle_limit_sec(channel->sandbox) * 500, DOZING_POLL_MAX_MS));
    } else if (fault) {
        begin_trying(channel);
        on_attempt_failed(channel, fault);
    } else {
        begin_trying(channel);
        connect_now(channel);
    }
}

static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct channel *channel = CONTAINER_OF(waiter, struct channel, phase_changed);
    waitlist_add(&channel->sandbox->phase_changed, waiter);
    /* A gate that is asking will hear of it. A connection may have frozen with the guest. */
    bool runs = channel->sandbox->phase == SANDBOX_RUNNING;
    if (channel->pass.waiter.list || channel->deleted.list || (runs && channel->bridge))
        return;
    disconnect(channel, NULL);
    if (channel->state == CHANNEL_OPEN)
        enter(channel, CHANNEL_RECONNECTING, NULL);
    timer_start(&channel->retry, 0, try_now, channel);
}

void channel_on_opened(void *context, uint64_t epoch) {
    struct channel *channel = context;
    channel->epoch = epoch;
    channel->has_worked = true;
    channel->refused_until = 0;
    channel->opened_at = clock_ms();
    timer_stop(&channel->patience);
    enter(channel, CHANNEL_OPEN, NULL);
    traffic_keep_awake(channel);
    channel_review(channel);
}

void channel_mark_unavailable(struct channel *channel, const struct fault *why) {
    bool is_new =
        verdict_give(&channel->verdict, why->cause, channel->sandbox->resumes, clock_ms());
    struct fault note;
    fault_set(&note, 0, "terminals and commands take the plain path, and end with a break",
              "the channel is unavailable: %s", why->cause);
    if (is_new && account_of(channel)->settings.channel == CHANNEL_AUTO)
        sandbox_report(channel->sandbox, "", &note);
}

static bool is_refused_for_good(const struct channel *channel, const struct fault *fault) {
    /* SOMA's one terminal may be our last, which is still being deleted. */
    bool may_pass =
        fault->code == EIO || (fault->code == EDQUOT && sandbox_runs_soma(channel->sandbox));
    return channel->state == CHANNEL_OPENING &&
           (!may_pass || channel->failures + 1 >= TRIES_TO_OPEN);
}

static void on_refused(struct channel *channel, const struct fault *fault) {
    struct account *account = account_of(channel);
    struct fault note;
    fault_set(&note, 0, "commands and files take the plain path for 5 minutes",
              "the channel got no terminal: %s", fault->cause);
    g_strlcpy(note.request_id, fault->request_id, sizeof note.request_id);
    bool is_about_terminals =
        !api_status(account->api).outage && api_status(account->api).link == LINK_UP;
    if (is_about_terminals && account->settings.channel == CHANNEL_AUTO &&
        has_job(channel, job_can_do_without) && clock_ms() >= channel->refused_until) {
        sandbox_report(channel->sandbox, "", &note);
        channel->refused_until = clock_ms() + REFUSED_MS;
    }
    shut(channel, SETBACK_REFUSED, fault);
}

void channel_break(struct channel *channel, enum bridge_end how, const struct fault *fault) {
    const struct account_settings *settings = &account_of(channel)->settings;
    struct fault why = *fault;
    bool is_asleep = why.code == EHOSTDOWN || why.code == ENOENT;
    bool was_open = channel->state == CHANNEL_OPEN;
    struct verdict_evidence evidence = {how, channel->state == CHANNEL_OPENING,
                                        channel->has_worked && !channel->is_testing,
                                        channel->is_proven};
    if (is_asleep)
        sandbox_distrust_facts(channel->sandbox);
    else if (verdict_weigh(&channel->verdict, &evidence, clock_ms()))
        channel_mark_unavailable(channel, &why);
    if (!is_asleep && how == BRIDGE_REFUSED && is_refused_for_good(channel, &why)) {
        on_refused(channel, &why);
        return;
    }
    if (settings->reconnect_ms == 0 && !channel->verdict.is_unavailable && !is_asleep &&
        (was_open || how == BRIDGE_BROKEN)) {
        shut(channel, SETBACK_LOST, &why);
        return;
    }
    /* A limit of one terminal would refuse the next, the plain path's too. */
    bool awaits_delete = channel->verdict.is_unavailable || sandbox_runs_soma(channel->sandbox);
    if (was_open && (clock_ms() - channel->opened_at >= STEADY_MS || channel->failures < 0)) {
        channel->patience_ms = settings->reconnect_ms;
        channel->failures = -1;
    }
    if (was_open)
        enter(channel, CHANNEL_RECONNECTING, &why);
    channel->failures++;
    channel->cause = why;
    begin_trying(channel);
    disconnect(channel, awaits_delete ? &channel->deleted : NULL);
    if (how == BRIDGE_BROKEN && why.code == EDQUOT && !awaits_delete) /* a refusal that came late */
        feed_make_room(channel->sandbox, &channel->deleted);
    channel_review(channel);
    retry_later(channel);
    bool may_fall_back =
        channel->verdict.is_unavailable || (how == BRIDGE_STALLED && !channel->has_worked);
    if (is_asleep)
        tell_jobs(channel, SETBACK_ASLEEP, &why);
    else if (!was_open && !may_fall_back)
        tell_jobs(channel, SETBACK_DELAY, &why);
}

/* A close is input. Where that would keep an idle sandbox awake, a new connection carries it. */
static bool should_close_quietly(const struct channel *channel) {
    return channel->start == BRIDGE_START_RUNS && g_hash_table_size(channel->jobs) == 0 &&
           queries_close_jobs(&channel->queries) &&
           channel->queries.length <= GREETING_RIDES_MAX / 32 &&
           clock_ms() - MAX(channel->input_at, channel->opened_at) >= LINGER_MS;
}

static bool is_kept_by_feed(const struct channel *channel) {
    return channel->feed && account_of(channel)->state == ACCOUNT_OPEN &&
           (channel->state == CHANNEL_OPEN ||
            (channel->state == CHANNEL_OPENING && channel->failures < TRIES_TO_OPEN));
}

static void review(void *context) {
    struct channel *channel = context;
    const struct account *account = account_of(channel);
    bool is_open = channel->state == CHANNEL_OPEN, is_ending = account->state != ACCOUNT_OPEN;
    bool sleeps = !is_open && channel->rest == CHANNEL_SLEEPS;
    bool has_jobs = g_hash_table_size(channel->jobs) > 0;
    bool may_linger = !is_ending && (is_open || (has_jobs && channel->rest == CHANNEL_TRIES));
    int64_t linger_ms = may_linger ? channel->used_at + LINGER_MS - clock_ms() : 0;
    if (!has_users(channel) && linger_ms <= 0 && has_jobs) {
        tell_jobs(channel, SETBACK_UNUSED, &channel->cause);
    } else if (!has_users(channel) && linger_ms <= 0 && !is_kept_by_feed(channel)) {
        shut(channel, SETBACK_LOST, NULL);
    } else if (!has_users(channel)) {
        if (linger_ms > 0)
            timer_start(&channel->review, linger_ms, review, channel);
    } else if ((sleeps && (is_ending || !has_jobs)) ||
               (!is_open && channel->failures >= TRIES_TO_OPEN && (is_ending || !has_jobs))) {
        shut(channel, SETBACK_LOST, &channel->cause);
    } else if (is_open && should_close_quietly(channel)) {
        disconnect(channel, NULL);
        enter(channel, CHANNEL_OPENING, NULL);
        try_now(channel);
    } else {
        traffic_send(channel);
    }
}

void channel_review(struct channel *channel) {
    if (channel->state != CHANNEL_CLOSED)
        timer_start(&channel->review, 0, review, channel);
}

static void on_account_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct channel *channel = CONTAINER_OF(waiter, struct channel, account_changed);
    struct fault fault;
    account_is_open(account_of(channel), &fault);
    waitlist_add(&account_of(channel)->state_changed, waiter);
    if (account_of(channel)->state == ACCOUNT_STOPPED)
        shut(channel, SETBACK_LOST, &fault);
    else
        channel_review(channel);
}

void channel_want(struct channel *channel) {
    struct account *account = account_of(channel);
    if (channel->state != CHANNEL_CLOSED) {
        bool rests = channel->state == CHANNEL_RECONNECTING && channel->rest != CHANNEL_TRIES;
        if (rests && !channel->pass.waiter.list && !channel->deleted.list)
            timer_start(&channel->retry, 0, try_now, channel);
        return;
    }
    sandbox_ref(channel->sandbox);
    account_hold(account);
    waitlist_add(&channel->sandbox->phase_changed, &channel->phase_changed);
    waitlist_add(&account->state_changed, &channel->account_changed);
    channel->id = text_random_id();
    channel->rest = CHANNEL_TRIES;
    channel->failures = channel->verdict.strikes = 0;
    channel->patience_ms = account->settings.reconnect_ms;
    channel->input_at = clock_ms();
    enter(channel, CHANNEL_OPENING, NULL);
    connect_now(channel);
}
