#include "feed_private.h"
#include "miosafs/core/guest/channel/channel.h"

#define LINES_WAITING_MAX 32
#define FRESH_MS 2000
/* A guest may send any number. */
#define SAMPLES_APART_MS 200

bool feed_is_fresh(const struct feed *feed) {
    return feed->state == FEED_FLOWING && clock_ms() - feed->heard_at < FRESH_MS;
}

static void publish(struct feed *feed, const struct report *report) {
    feed->published = *report;
    g_clear_pointer(&feed->line, g_bytes_unref);
    if (feed->readers.head)
        feed->line = report_json(report);
    for (const GList *link = feed->readers.head; link; link = link->next)
        line_reader_add(&((struct feed_reader *)link->data)->lines, feed->line);
}

void feed_take_sample(struct feed *feed, const char *text, size_t size) {
    struct sandbox *sandbox = feed->pass.sandbox;
    if (clock_ms() - feed->heard_at < SAMPLES_APART_MS ||
        !sandbox_is_running(sandbox, &(struct fault){0}) ||
        !metrics_take_sample(sandbox, text, size, true))
        return;
    feed->heard_at = clock_ms();
    feed->grace_until = feed->heard_at + FEED_SILENCE_MS;
    publish(feed, metrics_report(sandbox));
    waitlist_wake(&feed->reported, NULL);
}

static void publish_trouble(struct feed *feed, enum health health, const char *reason) {
    struct report report = metrics_trouble(feed->pass.sandbox, health, reason);
    metrics_take_trouble(feed->pass.sandbox, &report);
    /* An old `state` comes and goes with the age of the facts, which is no news. */
    bool is_still_unknown = health == HEALTH_UNKNOWN && feed->published.health == health &&
                            g_str_equal(reason, feed->published.reason);
    if (!feed->line || !(is_still_unknown || report_has_same_health(&report, &feed->published)))
        publish(feed, &report);
    waitlist_wake(&feed->reported, NULL);
}

/* A dead network is as silent as a dead guest. The feed's watch asks the service meanwhile. */
static bool has_service_answered_in_silence(const struct feed *feed) {
    int64_t began = MAX(feed->heard_at, feed->grace_until - FEED_SILENCE_MS);
    return feed->pass.sandbox->facts_at >= began + FRESH_MS;
}

void feed_explain_silence(struct feed *feed) {
    struct sandbox *sandbox = feed->pass.sandbox;
    const struct fault *unwatched = watch_trouble(&feed->watch);
    struct fault asleep;
    bool runs = sandbox_is_running(sandbox, &asleep);
    if (runs && clock_ms() < feed->grace_until)
        return;
    if (unwatched)
        publish_trouble(feed, HEALTH_UNKNOWN, unwatched->cause);
    else if (!runs)
        publish_trouble(feed, metrics_health_of_phase(sandbox), asleep.cause);
    else if (feed->state == FEED_WAITING)
        publish_trouble(feed, HEALTH_UNKNOWN, feed->delay.cause);
    else if (!sandbox->has_open_channel)
        publish_trouble(feed, HEALTH_UNKNOWN, "the channel is not open yet");
    else if (has_service_answered_in_silence(feed))
        publish_trouble(feed, HEALTH_UNRESPONSIVE, "the guest has sent no sample for 5 s");
    else
        publish_trouble(feed, HEALTH_UNKNOWN, "no sample for 5 s, and no word from the service");
}

void feed_end_readers(struct feed *feed, const struct fault *fault) {
    for (GList *link; (link = g_queue_pop_head_link(&feed->readers));) {
        struct feed_reader *reader = link->data;
        reader->feed = NULL;
        line_reader_end(&reader->lines, fault);
    }
}

bool feed_open(struct feed_reader *reader, struct sandbox *sandbox, struct fault *fault) {
    *reader = (struct feed_reader){.lines.limit = LINES_WAITING_MAX, .link.data = reader};
    if (!account_is_open(sandbox->account, fault) || !channel_is_usable(sandbox, fault))
        return false;
    struct feed *feed = reader->feed = feeds_activate(sandbox);
    feed->may_cause_activity |= feed->state == FEED_WAITING;
    g_queue_push_tail_link(&feed->readers, &reader->link);
    if (feed_is_fresh(feed) && !feed->line)
        feed->line = report_json(&feed->published);
    if (feed->line && (feed_is_fresh(feed) || !feed->published.sampled_at))
        line_reader_add(&reader->lines, feed->line);
    feeds_review_soon(sandbox->account);
    return true;
}

void feed_close(struct feed_reader *reader) {
    struct feed *feed = reader->feed;
    line_reader_finish(&reader->lines);
    if (!feed)
        return;
    g_queue_unlink(&feed->readers, &reader->link);
    if (!feed->readers.head)
        g_clear_pointer(&feed->line, g_bytes_unref);
    feeds_review_soon(feed->pass.sandbox->account);
}

void feed_await_report(struct sandbox *sandbox, struct waiter *waiter) {
    struct fault fault;
    if (metrics_is_shared(sandbox)) {
        waiter->wake(waiter, NULL);
    } else if (!account_is_open(sandbox->account, &fault)) {
        waiter->wake(waiter, &fault);
    } else {
        struct feed *feed = feeds_activate(sandbox);
        waitlist_add(&feed->reported, waiter);
        feeds_review_one(feed);
    }
}
