#include "orders.h"

#include "errand.h"
#include "miosafs/cli/common/log.h"
#include "survey.h"

enum {
    ORDERS_MAX = 32,
    SETTLE_MS = 2000
};

static int under_way;

static void finish(struct top_row *row, const struct top_result *result, const char *verb,
                   const char *done) {
    under_way--;
    row->passing_state = NULL;
    top_survey_of(row->fleet)->table.due_at = 0;
    if (result->code)
        top_fleet_say(row->fleet, TOP_TROUBLE, "Cannot %s %s: %s", verb, row->name, result->text);
    else if (!*row->fleet->message || row->fleet->tone != TOP_TROUBLE)
        top_fleet_say(row->fleet, TOP_NEWS, "%s %s", done, row->name);
    top_row_unref(row);
}

static void on_paused(void *row, const struct top_result *result) {
    finish(row, result, "pause", "Paused");
}

static void on_resumed(void *row, const struct top_result *result) {
    finish(row, result, "resume", "Resumed");
}

static void give(struct top_row *row, const char *line, const char *passing_state, top_done *done) {
    if (row->passing_state) {
        top_fleet_say(row->fleet, TOP_NEWS, "%s is still %s", row->name, row->passing_state);
    } else if (under_way == ORDERS_MAX) {
        top_fleet_say(row->fleet, TOP_TROUBLE, "%d changes are under way; wait for one to end",
                      ORDERS_MAX);
    } else {
        under_way++;
        row->passing_state = passing_state;
        top_write(row->directory, "ctl", line, done, g_rc_box_acquire(row));
    }
}

void top_order_pause(struct top_row *row) {
    give(row, "pause\n", "pausing", on_paused);
}

void top_order_resume(struct top_row *row) {
    give(row, "resume\n", "resuming", on_resumed);
}

void top_orders_settle(struct top_fleet *fleet) {
    for (gint64 deadline = top_now() + SETTLE_MS; under_way > 0 && top_now() < deadline;) {
        *fleet->message = '\0';
        g_main_context_iteration(NULL, TRUE);
        if (*fleet->message && fleet->tone == TOP_TROUBLE)
            log_warning(fleet->message);
    }
    for (guint i = 0; i < fleet->rows->len; i++) {
        const struct top_row *row = fleet->rows->pdata[i];
        if (!row->passing_state)
            continue;
        g_autofree char *warning =
            g_strdup_printf("%s was still %s; check its status", row->name, row->passing_state);
        log_warning(warning);
    }
}
