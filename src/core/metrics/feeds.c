#include "feed_private.h"
#include "miosafs/api/socket.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/channel/channel.h"

#include <assert.h>
#include <errno.h>

#define REVIEW_MS 1000
#define QUEUED_REVIEW_MS 250
#define STARTS_AT_ONCE 8
#define STOPS_AT_ONCE 8
#define LINGER_MS 30000
/* With older facts the gate asks for each sandbox; in a large account one listing is cheaper. */
#define FACTS_AGE_MAX_MS 1400
#define FIRST_RETRY_MS 500
#define LONGEST_RETRY_MS 60000
/* At the limit on terminals no feed starts for this long, which leaves the room to others. */
#define HOLD_OFF_MS 60000

/* An account's part. */
struct feeds {
    struct account *account;
    GQueue active;
    struct watch all;
    struct timer review;
    int starting, queued, stops_left;
    int64_t held_until;
    struct fault limit;
};

static void on_closing(void *part);

static struct feeds *feeds_of(struct account *account) {
    struct feeds *feeds = account_get_part(account, "feeds", sizeof *feeds, on_closing);
    feeds->account = account;
    return feeds;
}

static struct feed *feed_of(struct sandbox *sandbox) {
    return part_get_zeroed(&sandbox->parts, "feed", sizeof(struct feed));
}

static void enter(struct feed *feed, enum feed_state state, int code) {
    static const char *const names[] = {[FEED_OFF] = "off",
                                        [FEED_WAITING] = "waiting",
                                        [FEED_STARTING] = "starting",
                                        [FEED_FLOWING] = "flowing"};
    struct account *account = feed->pass.sandbox->account;
    if (state == feed->state)
        return;
    trace("feed sandbox=%s state=%s error=%s", feed->pass.sandbox->facts->id, names[state],
          trace_errno(code));
    feeds_of(account)->starting += (state == FEED_STARTING) - (feed->state == FEED_STARTING);
    account->feed_count += state == FEED_FLOWING;
    account->feed_count -= feed->state == FEED_FLOWING;
    feed->state = state;
    assert(feeds_of(account)->starting >= 0);
}

static void reset(struct feed *feed) {
    feed->may_cause_activity = true;
    feed->failures = 0;
    feed->retry_at = 0;
    feed->grace_until = clock_ms() + FEED_SILENCE_MS;
    fault_set(&feed->delay, 0, "", "the feed waits its turn in the rate budget");
}

static void deactivate(struct feed *feed, const struct fault *fault) {
    struct sandbox *sandbox = feed->pass.sandbox;
    if (feed->state != FEED_WAITING)
        channel_feed(sandbox, NULL);
    enter(feed, FEED_OFF, fault ? fault->code : 0);
    waiter_leave(&feed->pass.waiter);
    waiter_leave(&feed->phase_changed);
    watch_end(&feed->watch);
    g_queue_unlink(&feeds_of(sandbox->account)->active, &feed->link);
    feed_end_readers(feed, fault);
    g_clear_pointer(&feed->line, g_bytes_unref);
    waitlist_wake(&feed->reported, fault);
    sandbox_unref(sandbox);
}

static void on_sample(struct sandbox *sandbox, const char *text, size_t size) {
    struct feed *feed = feed_of(sandbox);
    if (feed->state == FEED_STARTING && feeds_of(sandbox->account)->queued > 0)
        feeds_review_soon(sandbox->account);
    if (feed->state == FEED_STARTING)
        feed->retry_at = clock_ms();
    enter(feed, FEED_FLOWING, 0);
    feed->may_cause_activity = false;
    feed_take_sample(feed, text, size);
}

static void on_ended(struct sandbox *sandbox, const struct fault *fault, bool was_refused) {
    struct feeds *feeds = feeds_of(sandbox->account);
    struct feed *feed = feed_of(sandbox);
    bool had_lasted = feed->state == FEED_FLOWING && clock_ms() - feed->retry_at > FEED_SILENCE_MS;
    bool is_asleep = fault->code == EHOSTDOWN || fault->code == ENOENT;
    bool is_at_limit = api_socket_met_limit(fault);
    feed->failures = had_lasted ? 0 : feed->failures + 1;
    feed->retry_at =
        clock_ms() + MIN(FIRST_RETRY_MS * ((1 << MIN(feed->failures, 10)) - 1), LONGEST_RETRY_MS);
    feed->may_cause_activity &= was_refused || api_status(sandbox->account->api).outage;
    feed->delay = *fault;
    if (is_at_limit && !sandbox_runs_soma(sandbox)) {
        feeds->held_until = clock_ms() + HOLD_OFF_MS;
        fault_set(&feeds->limit, 0, "close some terminals",
                  "the service's limit on terminals is reached, and feeds give way");
    }
    if (is_at_limit || (feed->state == FEED_STARTING && !is_asleep)) {
        feed->grace_until = 0;
        if (feed->failures <= 1 || feed->state == FEED_FLOWING)
            sandbox_report(sandbox, "watch/metrics", fault);
    }
    if (feed->state != FEED_OFF) /* it may have been turned off while its channel closed */
        enter(feed, FEED_WAITING, fault->code);
    feeds_review_soon(sandbox->account);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    static const struct channel_feed_events events = {on_sample, on_ended};
    if (fault)
        on_ended(pass->sandbox, fault, true);
    else
        channel_feed(pass->sandbox, &events);
}

/* Its readers are told why at once, as the wait may be long. */
static void defer(struct feed *feed, const char *reason) {
    g_strlcpy(feed->delay.cause, reason, sizeof feed->delay.cause);
    feed->grace_until = 0;
}

static void try_to_start(struct feeds *feeds, struct feed *feed) {
    struct sandbox *sandbox = feed->pass.sandbox;
    const struct account *account = feeds->account;
    struct api_status status = api_status(account->api);
    bool needs_terminal = channel_is_closed(sandbox);
    bool is_free = !needs_terminal || channel_opens_without_input(sandbox) ||
                   sandbox_idle_limit_sec(sandbox) < 0;
    bool awaits_listing =
        clock_ms() - sandbox->facts_at > FACTS_AGE_MAX_MS && feeds->queued > STARTS_AT_ONCE;
    struct fault unavailable;
    if (!channel_is_usable(sandbox, &unavailable)) {
        defer(feed, unavailable.cause);
        feed_end_readers(feed, &unavailable);
    } else if (needs_terminal && status.outage) {
        defer(feed, status.outage->cause);
    } else if (needs_terminal && clock_ms() < feeds->held_until) {
        defer(feed, feeds->limit.cause);
    } else if (needs_terminal && clock_ms() < feed->retry_at) {
        return;
    } else if (!is_free && !feed->may_cause_activity) {
        defer(feed, "the feed has broken, and starting it again would keep the sandbox awake");
    } else if (needs_terminal &&
               (!status.has_spare || feeds->starting >= STARTS_AT_ONCE || awaits_listing)) {
        defer(feed, "the feed waits its turn in the rate budget");
    } else {
        enter(feed, FEED_STARTING, 0);
        if (!feed->published.reason[0] || feed->failures == 0)
            feed->grace_until = MAX(feed->grace_until, clock_ms() + FEED_SILENCE_MS);
        gate_enter(&feed->pass);
    }
}

static bool is_wanted(const struct feed *feed) {
    return feed->readers.head || feed->pass.sandbox->account->settings.watch_all;
}

static bool is_queued(const struct feed *feed) {
    return feed->state == FEED_WAITING && feed->pass.sandbox->phase == SANDBOX_RUNNING &&
           is_wanted(feed);
}

/* Each costs a request to delete its terminal. */
static void stop_unwanted(struct feeds *feeds, struct feed *feed) {
    watch_end(&feed->watch);
    if (feed->state == FEED_WAITING ||
        (clock_ms() - feed->wanted_at >= LINGER_MS && feeds->stops_left-- > 0))
        deactivate(feed, NULL);
}

void feeds_review_one(struct feed *feed) {
    struct sandbox *sandbox = feed->pass.sandbox;
    struct feeds *feeds = feeds_of(sandbox->account);
    if (!is_wanted(feed)) {
        stop_unwanted(feeds, feed);
        return;
    }
    feed->wanted_at = clock_ms();
    if (!sandbox_is_running(sandbox, &(struct fault){0}))
        reset(feed);
    else if (feed->state == FEED_WAITING)
        try_to_start(feeds, feed);
    if (feed_is_fresh(feed) || sandbox->phase == SANDBOX_GONE)
        watch_end(&feed->watch);
    else if (feed->state != FEED_STARTING || clock_ms() >= feed->grace_until)
        watch_begin(&feed->watch, feeds->account, sandbox);
    feed_explain_silence(feed);
    if (sandbox->phase == SANDBOX_GONE)
        deactivate(feed, NULL);
}

static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct feed *feed = CONTAINER_OF(waiter, struct feed, phase_changed);
    waitlist_add(&feed->pass.sandbox->phase_changed, waiter);
    reset(feed);
    feeds_review_soon(feed->pass.sandbox->account);
}

struct feed *feeds_activate(struct sandbox *sandbox) {
    struct feed *feed = feed_of(sandbox);
    feed->wanted_at = clock_ms();
    if (feed->state != FEED_OFF)
        return feed;
    feed->pass = (struct gate_pass){sandbox_ref(sandbox), MUST_NOT_WAKE, .done = on_gate_passed};
    feed->link.data = feed;
    feed->phase_changed.wake = on_phase_changed;
    enter(feed, FEED_WAITING, 0);
    g_queue_push_tail_link(&feeds_of(sandbox->account)->active, &feed->link);
    waitlist_add(&sandbox->phase_changed, &feed->phase_changed);
    reset(feed);
    return feed;
}

static void activate_all(struct account *account) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, account->by_id);
    for (void *sandbox; g_hash_table_iter_next(&all, NULL, &sandbox);) {
        if (((struct sandbox *)sandbox)->phase != SANDBOX_GONE)
            feeds_activate(sandbox);
    }
}

static void review_those(struct feeds *feeds, bool with_readers) {
    for (GList *link = feeds->active.head, *next; link; link = next) {
        struct feed *feed = link->data;
        next = link->next;
        if ((feed->readers.head != NULL) == with_readers)
            feeds_review_one(feed);
    }
}

static void review(void *context) {
    struct feeds *feeds = context;
    if (feeds->account->settings.watch_all)
        activate_all(feeds->account);
    feeds->queued = 0;
    feeds->stops_left = STOPS_AT_ONCE;
    for (const GList *link = feeds->active.head; link; link = link->next)
        feeds->queued += is_queued(link->data);
    review_those(feeds, true);
    review_those(feeds, false);
    if (!timer_is_running(&feeds->review) && (feeds->active.head || feeds->all.poller))
        timer_start(&feeds->review, feeds->queued > 0 ? QUEUED_REVIEW_MS : REVIEW_MS, review,
                    feeds);
}

void feeds_review_soon(struct account *account) {
    if (account->state == ACCOUNT_OPEN)
        timer_start(&feeds_of(account)->review, 0, review, feeds_of(account));
}

static void on_closing(void *part) {
    struct feeds *feeds = part;
    struct fault ending;
    account_is_open(feeds->account, &ending);
    timer_stop(&feeds->review);
    watch_end(&feeds->all);
    while (feeds->active.head)
        deactivate(feeds->active.head->data, &ending);
}

void feeds_watch_all(struct account *account) {
    watch_begin(&feeds_of(account)->all, account, NULL);
    feeds_review_soon(account);
}
