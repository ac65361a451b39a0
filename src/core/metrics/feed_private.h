/* feed.c has what one feed tells its readers, and feeds.c when each starts and stops. */
#pragma once

#include "miosafs/core/account/watch.h"
#include "miosafs/core/guest/guest.h"
#include "miosafs/core/metrics/feed.h"
#include "miosafs/core/metrics/metrics.h"

/* With no sample for this long, its readers are told why. */
#define FEED_SILENCE_MS 5000

/* A sandbox's part. Unless it is FEED_OFF, it is in its account's list and holds the sandbox. */
struct feed {
    struct gate_pass pass;
    GList link;
    enum feed_state {
        FEED_OFF,
        FEED_WAITING,  /* for the sandbox to run, or for its turn to start */
        FEED_STARTING, /* no sample has come yet */
        FEED_FLOWING,
    } state;
    GQueue readers;
    int64_t wanted_at;
    struct watch watch;
    struct waiter phase_changed;

    bool may_cause_activity; /* its next start may restart the sandbox's idle timeout */
    int failures;
    int64_t retry_at;
    struct fault delay; /* why it is not flowing */

    int64_t heard_at;
    int64_t grace_until; /* its readers are not told of silence before this */
    struct report published;
    GBytes *line; /* of `published`, or NULL */
    struct waitlist reported;
};

/* feed.c */
void feed_take_sample(struct feed *feed, const char *text, size_t size);
void feed_explain_silence(struct feed *feed);
void feed_end_readers(struct feed *feed, const struct fault *fault);
bool feed_is_fresh(const struct feed *feed);

/* feeds.c. The first turns it on; it stays so while it is wanted, and a little longer. */
struct feed *feeds_activate(struct sandbox *sandbox);
void feeds_review_soon(struct account *account);
void feeds_review_one(struct feed *feed);
