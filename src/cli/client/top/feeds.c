#include "poller.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>

#define FEED "watch/metrics"

enum {
    FEEDS_MAX = 4096,
    CALLS_MAX = 4,
    /* The mount starts feeds within its rate budget. A short queue there lets visible rows pass. */
    STARTING_MAX = 32,
    STARTING_MS = 10000,
    RETRY_MS = 30000,
    FIRST_DRAIN_MS = 2000,
    DRAIN_MS = 5000,
    REASONS_MAX = 16,
};

void top_feed_close(struct top_row *row) {
    if (row->feed >= 0)
        top_close(row->feed);
    row->feed = -1;
}

bool top_feed_is_starting(const struct top_row *row) {
    return top_row_is_running(row) && isnan(row->percent[TOP_CPU]) &&
           (row->feed >= 0 || row->feed_call.is_busy || row->fleet->watches_all);
}

static void explain_once(const struct top_row *row, const char *reason) {
    GHashTable *shown = top_poller_of(row->fleet)->reasons_shown;
    if (g_hash_table_size(shown) == REASONS_MAX || g_hash_table_contains(shown, reason))
        return;
    g_hash_table_add(shown, g_strdup(reason));
    top_fleet_say(row->fleet, TOP_ERROR, "No figures for %s: %s", row->name, reason);
}

static struct top_row *begin_call(struct top_row *row) {
    top_poller_of(row->fleet)->feed_calls++;
    row->feed_call.is_busy = true;
    return g_rc_box_acquire(row);
}

static void end_call(struct top_row *row, const struct top_result *result, gint64 pause) {
    struct top_poller *poller = top_poller_of(row->fleet);
    poller->feed_calls--;
    poller->lacks_channel |= result->code == ENOTSUP;
    row->feed_call.is_busy = false;
    row->feed_call.due_at =
        result->code == ENOTSUP ? G_MAXINT64 : top_now() + (result->code ? RETRY_MS : pause);
    if (result->code || !top_row_is_running(row))
        top_feed_close(row);
    if (result->code && result->code != ENOENT)
        explain_once(row, result->text);
    top_row_unref(row);
}

static void on_open(void *subject, const struct top_result *result) {
    struct top_row *row = subject;
    row->feed = result->descriptor;
    top_poller_of(row->fleet)->has_had_feed |= !result->code;
    end_call(row, result, FIRST_DRAIN_MS);
}

static void on_drained(void *subject, const struct top_result *result) {
    g_autofree char *text = g_strchomp(g_strdup(result->code ? "" : result->text));
    const char *last_line = strrchr(text, '\n');
    json_auto_t *report = json_loads(last_line ? last_line : text, 0, NULL);
    const char *reason = json_string_value(json_object_get(report, "reason"));
    if (reason && top_feed_is_starting(subject) &&
        !json_is_number(json_object_get(report, "cpu_pct")) &&
        g_strcmp0(json_string_value(json_object_get(report, "health")), "asleep") != 0)
        explain_once(subject, reason);
    end_call(subject, result, DRAIN_MS);
}

static bool may_call(const struct top_row *row, gint64 now) {
    return !row->feed_call.is_busy && now >= row->feed_call.due_at && top_row_is_running(row) &&
           top_poller_of(row->fleet)->feed_calls < CALLS_MAX;
}

static int open_some(struct top_poller *poller, bool visible, int most, gint64 now) {
    int count = 0;
    GPtrArray *rows = poller->fleet.rows;
    for (guint i = 0; i < rows->len && count < most; i++) {
        struct top_row *row = rows->pdata[i];
        if (row->is_visible != visible || row->feed >= 0 || !may_call(row, now))
            continue;
        count++;
        row->feed_opened_at = now;
        top_open(row->directory, FEED, on_open, begin_call(row));
    }
    return count;
}

void top_feeds_advance(struct top_poller *poller, gint64 now) {
    if (poller->fleet.watches_all)
        return;
    int room = FEEDS_MAX - poller->feed_calls, starting = 0;
    for (guint i = 0; i < poller->fleet.rows->len; i++) {
        struct top_row *row = poller->fleet.rows->pdata[i];
        if (!top_row_is_running(row))
            top_feed_close(row);
        /* Only the stream says why it is silent. Opening it anew could count as activity. */
        if (row->is_visible && row->feed >= 0 && top_feed_is_starting(row) && may_call(row, now))
            top_drain(row->directory, FEED, row->feed, on_drained, begin_call(row));
        room -= row->feed >= 0;
        starting += top_feed_is_starting(row) && now - row->feed_opened_at < STARTING_MS;
    }
    int opened = open_some(poller, true, room, now);
    /* With channel=off, trying them all would only flood `errors`. */
    if (poller->has_had_feed || !poller->lacks_channel)
        open_some(poller, false, MIN(room, STARTING_MAX - starting) - opened, now);
}
