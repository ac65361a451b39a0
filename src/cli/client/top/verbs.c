#include "screen.h"

#include "io.h"
#include "poller.h"

enum {
    VERBS_MAX = 32,
    EXIT_WAIT_MS = 2000
};

static int under_way;

static void finish(struct top_row *row, const struct top_result *result, const char *verb,
                   const char *done) {
    under_way--;
    row->pending_state = NULL;
    top_poller_of(row->fleet)->table.due_at = 0;
    if (result->code)
        top_fleet_say(row->fleet, TOP_ERROR, "Cannot %s %s: %s", verb, row->name, result->text);
    else if (!*row->fleet->message || row->fleet->severity != TOP_ERROR)
        top_fleet_say(row->fleet, TOP_INFO, "%s %s", done, row->name);
    top_row_unref(row);
}

static void on_paused(void *row, const struct top_result *result) {
    finish(row, result, "pause", "Paused");
}

static void on_resumed(void *row, const struct top_result *result) {
    finish(row, result, "resume", "Resumed");
}

static void write_verb(struct top_row *row, const char *line, const char *pending_state,
                       top_done *done) {
    if (row->pending_state) {
        top_fleet_say(row->fleet, TOP_INFO, "%s is still %s", row->name, row->pending_state);
    } else if (under_way == VERBS_MAX) {
        top_fleet_say(row->fleet, TOP_ERROR, "%d changes are under way; wait for one to end",
                      VERBS_MAX);
    } else {
        under_way++;
        row->pending_state = pending_state;
        top_write(row->directory, "ctl", line, done, g_rc_box_acquire(row));
    }
}

void top_pause(struct top_row *row) {
    write_verb(row, "pause\n", "pausing", on_paused);
}

void top_resume(struct top_row *row) {
    write_verb(row, "resume\n", "resuming", on_resumed);
}

void top_await_verbs(struct top_fleet *fleet) {
    for (gint64 deadline = top_now() + EXIT_WAIT_MS; under_way > 0 && top_now() < deadline;) {
        *fleet->message = '\0';
        g_main_context_iteration(NULL, TRUE);
        if (*fleet->message && fleet->severity == TOP_ERROR)
            log_warning(fleet->message);
    }
    for (guint i = 0; i < fleet->rows->len; i++) {
        const struct top_row *row = fleet->rows->pdata[i];
        if (!row->pending_state)
            continue;
        g_autofree char *warning =
            g_strdup_printf("%s was still %s; check its status", row->name, row->pending_state);
        log_warning(warning);
    }
}
