#include "screen.h"

#include "poller.h"

enum {
    VERBS_MAX = 32,
    EXIT_WAIT_MS = 2000
};

static int under_way;

const struct top_verb top_pause = {"pause", "pause\n", "pausing", "Paused"};
const struct top_verb top_resume = {"resume", "resume\n", "resuming", "Resumed"};

static void on_written(void *subject, const struct top_result *result) {
    struct top_row *row = subject;
    const struct top_verb *verb = g_steal_pointer(&row->pending);
    under_way--;
    top_poller_of(row->fleet)->table.due_at = 0;
    if (result->code)
        top_fleet_say(row->fleet, TOP_ERROR, "Cannot %s %s: %s", verb->name, row->name,
                      result->text);
    else if (!*row->fleet->message || row->fleet->severity != TOP_ERROR)
        top_fleet_say(row->fleet, TOP_INFO, "%s %s", verb->done, row->name);
    top_row_unref(row);
}

void top_write_verb(struct top_row *row, const struct top_verb *verb) {
    if (row->pending) {
        top_fleet_say(row->fleet, TOP_INFO, "%s is still %s", row->name, row->pending->state);
    } else if (under_way == VERBS_MAX) {
        top_fleet_say(row->fleet, TOP_ERROR, "%d changes are under way; wait for one to end",
                      VERBS_MAX);
    } else {
        under_way++;
        row->pending = verb;
        top_write(row->directory, "ctl", verb->line, on_written, g_rc_box_acquire(row));
    }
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
        if (!row->pending)
            continue;
        g_autofree char *warning =
            g_strdup_printf("%s was still %s; check its status", row->name, row->pending->state);
        log_warning(warning);
    }
}
