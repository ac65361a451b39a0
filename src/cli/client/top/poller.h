/* Keeps the fleet up to date. None of the files that it uses wakes a sandbox or keeps one awake. */
#pragma once

#include "fleet.h"

struct top_poller {
    struct top_fleet fleet;
    bool is_once;         /* for --once: reads are not spaced out */
    bool wants_all_costs; /* not only those of visible rows */

    struct top_schedule status, table, account;
    bool has_status;
    gint64 next_usage_at;
    int usage_reads, feed_calls; /* under way */
    bool has_had_feed, lacks_channel;
    GHashTable *reasons_shown; /* for which figures are missing */
};

/* It lasts as long as the process, since a call on the mount may never return. */
struct top_poller *top_poller_start(const char *mount, bool is_once);

/* Starts what is due. Call it after each turn of the main context, with `is_visible` up to date. */
void top_poller_advance(struct top_poller *poller);

/* After top_poller_advance: there is a table, and no more figures are on their way. */
bool top_poller_is_complete(const struct top_poller *poller);

struct top_poller *top_poller_of(struct top_fleet *fleet);

/* feeds.c: holds watch/metrics open for running sandboxes, so that the table has their figures. */
void top_feeds_advance(struct top_poller *poller, gint64 now);
void top_feed_close(struct top_row *row);

/* It has or is getting a feed, and no figures yet. */
bool top_feed_is_starting(const struct top_row *row);
