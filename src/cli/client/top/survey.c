#include "survey.h"

#include "errand.h"
#include "feeds.h"

#include <errno.h>
#include <stddef.h>

enum {
    TICK_MS = 100,
    TABLE_MS = 1000,
    BRIEF_TABLE_MS = 200,
    ACCOUNT_MS = 30000,
    /* Each read of a sandbox's usage is a request, out of about 600 a minute. */
    USAGE_MS = 60000,
    USAGE_GAP_MS = 500,
    USAGE_READS_MAX = 4,
};

struct top_survey *top_survey_of(struct top_fleet *fleet) {
    return (struct top_survey *)((char *)fleet - offsetof(struct top_survey, fleet));
}

/* False if the mount is no more. After a lazy unmount, the path leads to the bare directory. */
static bool check_mount(struct top_fleet *fleet, int code) {
    if (code == ENOENT)
        return fault_set(&fleet->failure, code, "mount it again", "%s is no longer mounted",
                         fleet->mount);
    if (code == ENOTCONN || code == ECONNABORTED)
        return fault_set(&fleet->failure, code, "clear it with fusermount3 -uz, and mount it again",
                         "the daemon of %s has ended", fleet->mount);
    return true;
}

static void on_status(void *subject, const struct top_result *result) {
    struct top_survey *survey = subject;
    struct top_fleet *fleet = &survey->fleet;
    survey->status.is_busy = false;
    if (!result->code) {
        survey->has_status = true;
        top_fleet_take_status(fleet, result->text);
    } else if (check_mount(fleet, result->code) && !survey->has_status) {
        fault_set(&fleet->failure, result->code, "use a mount of your own", "%s/.miosa/status: %s",
                  fleet->mount, result->text);
    }
}

static void on_table(void *subject, const struct top_result *result) {
    struct top_survey *survey = subject;
    struct top_fleet *fleet = &survey->fleet;
    survey->table.is_busy = false;
    if (!result->code) {
        g_autoptr(GPtrArray) gone = top_fleet_take_table(fleet, result->text, top_now());
        for (guint i = 0; i < gone->len; i++)
            top_feed_close(gone->pdata[i]);
    } else if (result->code == ENOENT && !fleet->listed_at) {
        fault_set(&fleet->failure, ENOENT, "mount it again with this version of miosafs",
                  "%s has no .miosa/sandboxes", fleet->mount);
    } else if (!check_mount(fleet, result->code) || fleet->listed_at) {
        return; /* the header shows a table's age */
    } else if (survey->is_brief) {
        fault_set(&fleet->failure, result->code, "", "cannot list the sandboxes: %s", result->text);
    } else {
        top_fleet_say(fleet, TOP_NEWS, "Cannot list the sandboxes: %s", result->text);
    }
}

static void on_account(void *subject, const struct top_result *result) {
    struct top_survey *survey = subject;
    survey->account.is_busy = false;
    top_fleet_take_usage(&survey->fleet, &survey->fleet.usage, result->code ? "" : result->text);
}

static void on_usage(void *subject, const struct top_result *result) {
    struct top_row *row = subject;
    top_survey_of(row->fleet)->usage_reads--;
    row->usage_reading.is_busy = false;
    top_fleet_take_usage(row->fleet, &row->usage, result->code ? "" : result->text);
    top_row_unref(row);
}

static bool is_due(const struct top_reading *reading, gint64 now) {
    return !reading->is_busy && now >= reading->due_at;
}

static void read_if_due(struct top_survey *survey, struct top_reading *reading, const char *name,
                        gint64 period, top_done *done) {
    gint64 now = top_now();
    if (!is_due(reading, now))
        return;
    /* Counted from when it was due, so that a second of history is a second. */
    reading->due_at = (now - reading->due_at < period ? reading->due_at : now) + period;
    reading->is_busy = true;
    g_autofree char *directory = g_build_filename(survey->fleet.mount, ".miosa", NULL);
    top_read(directory, name, done, survey);
}

/* Visible rows first, and then the one that has waited longest. */
static struct top_row *next_for_usage(const struct top_survey *survey, gint64 now) {
    struct top_row *best = NULL;
    for (guint i = 0; i < survey->fleet.rows->len; i++) {
        struct top_row *row = survey->fleet.rows->pdata[i];
        if (!is_due(&row->usage_reading, now) || !(row->is_visible || survey->wants_all_costs))
            continue;
        if (!best || (row->is_visible != best->is_visible
                          ? row->is_visible
                          : row->usage_reading.due_at < best->usage_reading.due_at))
            best = row;
    }
    return best;
}

static void read_usage(struct top_survey *survey, gint64 now) {
    for (struct top_row *row; survey->usage_reads < USAGE_READS_MAX &&
                              now >= survey->next_usage_at &&
                              (row = next_for_usage(survey, now));) {
        survey->usage_reads++;
        survey->next_usage_at = survey->is_brief ? now : now + USAGE_GAP_MS;
        row->usage_reading = (struct top_reading){now + USAGE_MS, true};
        top_read(row->directory, "usage", on_usage, g_rc_box_acquire(row));
    }
}

void top_survey_advance(struct top_survey *survey) {
    read_if_due(survey, &survey->status, "status", TABLE_MS, on_status);
    if (!survey->has_status)
        return;
    read_if_due(survey, &survey->table, "sandboxes", survey->is_brief ? BRIEF_TABLE_MS : TABLE_MS,
                on_table);
    read_if_due(survey, &survey->account, "usage", ACCOUNT_MS, on_account);
    top_feeds_advance(survey, top_now());
    read_usage(survey, top_now());
}

bool top_survey_is_complete(const struct top_survey *survey) {
    for (guint i = 0; i < survey->fleet.rows->len; i++) {
        if (top_feed_is_starting(survey->fleet.rows->pdata[i]))
            return false;
    }
    return survey->fleet.listed_at && !survey->account.is_busy && survey->usage_reads == 0;
}

/* It only has to wake the main context. */
static gboolean tick(void *survey G_GNUC_UNUSED) {
    return G_SOURCE_CONTINUE;
}

struct top_survey *top_survey_start(const char *mount, bool is_brief) {
    struct top_survey *survey = g_new0(struct top_survey, 1);
    top_fleet_init(&survey->fleet, mount);
    survey->is_brief = is_brief;
    survey->reasons_told = g_hash_table_new(g_str_hash, g_str_equal);
    g_timeout_add(TICK_MS, tick, survey);
    return survey;
}
