/* feed.c has what one feed tells its readers, and feeds.c when each starts and stops. */
#pragma once

#include "miosafs/core/account/watch.h"
#include "miosafs/core/guest/guest.h"
#include "miosafs/core/metrics/feed.h"
#include "miosafs/core/metrics/metrics.h"

/* With no sample for this long, its readers are told why. */
#define FEED_SILENCE_MS 5000

/* A sandbox's part. While it is listed, it holds the sandbox. */
struct feed {
    struct gate_pass pass;
    GList link; /* `data` is set while it is listed */
    enum {
        FEED_WAITING,
        FEED_STARTING,
        FEED_FLOWING,
    } state;
    GQueue readers;
    int64_t wanted_at;
    struct watch watch;
    struct waiter phase_changed;

    bool may_touch; /* its next start may be activity */
    int failures;
    int64_t retry_at;
    struct fault delay; /* why it is not flowing */

    int64_t heard_at, patient_until;
    struct report told;
    GBytes *line; /* of `told`, or NULL */
    struct waitlist reported;
};

/* feed.c */
void feed_take_sample(struct feed *feed, const char *text, size_t size);
void feed_explain_silence(struct feed *feed);
void feed_end_readers(struct feed *feed, const struct fault *fault);
bool feed_is_fresh(const struct feed *feed);

/* feeds.c. The first lists it; it stays so while it is wanted, and a little longer. */
struct feed *feeds_enlist(struct sandbox *sandbox);
void feeds_review_soon(struct account *account);
void feeds_review_one(struct feed *feed);
