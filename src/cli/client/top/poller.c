#include "poller.h"

#include "miosafs/base/waitlist.h"

#include <errno.h>

enum {
    TICK_MS = 100,
    TABLE_MS = 1000,
    ONCE_TABLE_MS = 200,
    ACCOUNT_MS = 30000,
    /* Each read of a sandbox's usage is a request, out of about 600 a minute. */
    USAGE_MS = 60000,
    USAGE_GAP_MS = 500,
    USAGE_READS_MAX = 4,
};

struct top_poller *top_poller_of(struct top_fleet *fleet) {
    return CONTAINER_OF(fleet, struct top_poller, fleet);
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
    struct top_poller *poller = subject;
    struct top_fleet *fleet = &poller->fleet;
    poller->status.is_busy = false;
    if (!result->code) {
        poller->has_status = true;
        top_fleet_take_status(fleet, result->text);
    } else if (check_mount(fleet, result->code) && !poller->has_status) {
        fault_set(&fleet->failure, result->code, "use a mount of your own", "%s/.miosa/status: %s",
                  fleet->mount, result->text);
    }
}

static void on_table(void *subject, const struct top_result *result) {
    struct top_poller *poller = subject;
    struct top_fleet *fleet = &poller->fleet;
    poller->table.is_busy = false;
    if (!result->code) {
        g_autoptr(GPtrArray) gone = top_fleet_take_table(fleet, result->text, top_now());
        for (guint i = 0; i < gone->len; i++)
            top_feed_close(gone->pdata[i]);
    } else if (result->code == ENOENT && !fleet->listed_at) {
        fault_set(&fleet->failure, ENOENT, "mount it again with this version of miosafs",
                  "%s has no .miosa/sandboxes", fleet->mount);
    } else if (!check_mount(fleet, result->code) || fleet->listed_at) {
        return; /* the header shows a table's age */
    } else if (poller->is_once) {
        fault_set(&fleet->failure, result->code, "", "cannot list the sandboxes: %s", result->text);
    } else {
        top_fleet_say(fleet, TOP_INFO, "Cannot list the sandboxes: %s", result->text);
    }
}

static void on_account(void *subject, const struct top_result *result) {
    struct top_poller *poller = subject;
    poller->account.is_busy = false;
    top_fleet_take_usage(&poller->fleet, &poller->fleet.usage, result->code ? "" : result->text);
}

static void on_usage(void *subject, const struct top_result *result) {
    struct top_row *row = subject;
    top_poller_of(row->fleet)->usage_reads--;
    row->usage_read.is_busy = false;
    top_fleet_take_usage(row->fleet, &row->usage, result->code ? "" : result->text);
    top_row_unref(row);
}

static bool is_due(const struct top_schedule *reading, gint64 now) {
    return !reading->is_busy && now >= reading->due_at;
}

static void read_if_due(struct top_poller *poller, struct top_schedule *reading, const char *name,
                        gint64 period, top_done *done) {
    gint64 now = top_now();
    if (!is_due(reading, now))
        return;
    /* Counted from when it was due, so that a second of history is a second. */
    reading->due_at = (now - reading->due_at < period ? reading->due_at : now) + period;
    reading->is_busy = true;
    g_autofree char *directory = g_build_filename(poller->fleet.mount, ".miosa", NULL);
    top_read(directory, name, done, poller);
}

/* Visible rows first, and then the one that has waited longest. */
static struct top_row *next_for_usage(const struct top_poller *poller, gint64 now) {
    struct top_row *best = NULL;
    for (guint i = 0; i < poller->fleet.rows->len; i++) {
        struct top_row *row = poller->fleet.rows->pdata[i];
        if (!is_due(&row->usage_read, now) || !(row->is_visible || poller->wants_all_costs))
            continue;
        if (!best || (row->is_visible != best->is_visible
                          ? row->is_visible
                          : row->usage_read.due_at < best->usage_read.due_at))
            best = row;
    }
    return best;
}

static void read_usage(struct top_poller *poller, gint64 now) {
    for (struct top_row *row; poller->usage_reads < USAGE_READS_MAX &&
                              now >= poller->next_usage_at &&
                              (row = next_for_usage(poller, now));) {
        poller->usage_reads++;
        poller->next_usage_at = poller->is_once ? now : now + USAGE_GAP_MS;
        row->usage_read = (struct top_schedule){now + USAGE_MS, true};
        top_read(row->directory, "usage", on_usage, g_rc_box_acquire(row));
    }
}

void top_poller_advance(struct top_poller *poller) {
    read_if_due(poller, &poller->status, "status", TABLE_MS, on_status);
    if (!poller->has_status)
        return;
    read_if_due(poller, &poller->table, "sandboxes", poller->is_once ? ONCE_TABLE_MS : TABLE_MS,
                on_table);
    read_if_due(poller, &poller->account, "usage", ACCOUNT_MS, on_account);
    top_feeds_advance(poller, top_now());
    read_usage(poller, top_now());
}

bool top_poller_is_complete(const struct top_poller *poller) {
    for (guint i = 0; i < poller->fleet.rows->len; i++) {
        if (top_feed_is_starting(poller->fleet.rows->pdata[i]))
            return false;
    }
    return poller->fleet.listed_at && !poller->account.is_busy && poller->usage_reads == 0;
}

/* It only has to wake the main context. */
static gboolean tick(void *poller G_GNUC_UNUSED) {
    return G_SOURCE_CONTINUE;
}

struct top_poller *top_poller_start(const char *mount, bool is_once) {
    struct top_poller *poller = g_new0(struct top_poller, 1);
    top_fleet_init(&poller->fleet, mount);
    poller->is_once = is_once;
    poller->reasons_shown = g_hash_table_new(g_str_hash, g_str_equal);
    g_timeout_add(TICK_MS, tick, poller);
    return poller;
}
