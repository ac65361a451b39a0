/* What top knows, as parsed from the mount's files. A figure that is not known is NAN. */
#pragma once

#include "miosafs/base/fault.h"

#define TOP_ROWS_MAX 16384
#define TOP_HISTORY 60 /* seconds */
#define TOP_NO_SAMPLE 255

enum top_gauge {
    TOP_CPU,
    TOP_MEMORY,
    TOP_DISK,
    TOP_GAUGES
};

/* Of a sandbox or of the account. */
struct top_usage {
    double cost_cents, rate_cents_per_hour, credit_cents;
    double runtime_sec, network_in_bytes, network_out_bytes;
};

/* A file that is read again and again. */
struct top_schedule {
    gint64 due_at;
    bool is_busy;
};

struct top_verb {
    const char *name, *line, *state, *done;
};

/* Reference-counted, as calls on the mount outlast the listing. Its texts are valid UTF-8, but
 * untrusted. */
struct top_row {
    struct top_fleet *fleet;
    char *directory; /* named by the id, which no rename gives to another sandbox */
    char id[72], name[256], state[24], size[24], health[24];
    double left_sec, percent[TOP_GAUGES];
    guint8 history[TOP_GAUGES][TOP_HISTORY]; /* percentages, the newest last */
    struct top_usage usage;
    bool is_listed, is_visible;
    const struct top_verb *pending; /* while top waits for that */

    struct top_schedule usage_read, feed_call; /* the second opens the feed, or drains it */
    int feed;                                  /* a descriptor, or -1 */
    gint64 feed_opened_at;
};

enum top_severity {
    TOP_INFO, /* lapses by itself */
    TOP_ERROR
};

struct top_fleet {
    char *mount;
    GPtrArray *rows; /* in the mount's order */
    struct top_usage usage;
    char link[24];
    bool watches_all;
    bool has_costs;   /* a cost has been seen, of any kind */
    gint64 listed_at; /* 0 until the first table */
    bool has_changed; /* since it was drawn */

    char message[768];
    enum top_severity severity;
    gint64 said_at;
    struct fault failure; /* once it has a code, top must exit */
};

void top_fleet_init(struct top_fleet *fleet, const char *mount);

/* The text of .miosa/sandboxes. Returns the rows that have left it, for the caller to unref. */
GPtrArray *top_fleet_take_table(struct top_fleet *fleet, const char *text, gint64 now);
void top_fleet_take_status(struct top_fleet *fleet, const char *text);
void top_fleet_take_usage(struct top_fleet *fleet, struct top_usage *usage, const char *text);

void top_fleet_say(struct top_fleet *fleet, enum top_severity severity, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Milliseconds on the monotonic clock; never 0. */
gint64 top_now(void);

bool top_row_is_running(const struct top_row *row);
const char *top_row_state(const struct top_row *row);
void top_row_unref(void *row);
