/* Keeps the fleet up to date. None of the files that it uses wakes a sandbox or keeps one awake. */
#pragma once

#include "fleet.h"
#include "miosafs/cli/client/client.h"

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

/*
 * io.c: calls on the mount's files, each on a thread, as any of them may block. All else in top
 * runs on GLib's main context, and so does `done`. Callers limit how many calls they have under
 * way.
 */
struct top_result {
    int code;       /* an errno, or 0 */
    char *text;     /* what was read, or the reason for a failure */
    int descriptor; /* what top_open opened, which is now the caller's */
};
typedef void top_done(void *subject, const struct top_result *result);

void top_read(const char *directory, const char *name, top_done *done, void *subject);

/* `line` must last, and be harmless to repeat: Ctrl-Z interrupts the write. */
void top_write(const char *directory, const char *name, const char *line, top_done *done,
               void *subject);

/* Opens a stream without waiting for it, and closes it. */
void top_open(const char *directory, const char *name, top_done *done, void *subject);
void top_close(int descriptor);

/* Reads what such a stream has now. `descriptor` may be closed meanwhile. */
void top_drain(const char *directory, const char *name, int descriptor, top_done *done,
               void *subject);
