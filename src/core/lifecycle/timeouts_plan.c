/* Which timeouts a sandbox should have: its own, or what its longest kept run needs. */
#include "timeouts_record.h"

static struct timeouts_run *run_at(const struct timeouts_record *record, guint index) {
    return &g_array_index(record->runs, struct timeouts_run, index);
}

bool timeouts_are_raised(const struct timeouts_record *record) {
    return record->timeouts[TIMEOUT_MAIN].original || record->timeouts[TIMEOUT_IDLE].original;
}

/* It is the user's again, and is not raised for any run that is recorded so far. */
static void stop_raising(struct timeouts_record *record, enum timeout_kind kind) {
    record->timeouts[kind] = (struct raised_timeout){0};
    for (guint i = 0; i < record->runs->len; i++)
        run_at(record, i)->needs_sec[kind] = 0;
}

static void drop_runs_ended_by(struct timeouts_record *record, int64_t time) {
    for (guint i = record->runs->len; i > 0; i--) {
        if (run_at(record, i - 1)->ends_at <= time)
            g_array_remove_index_fast(record->runs, i - 1);
    }
}

static struct timeouts_run *find_run(const struct timeouts_record *record, uint64_t id) {
    for (guint i = 0; i < record->runs->len; i++) {
        if (run_at(record, i)->id == id)
            return run_at(record, i);
    }
    return NULL;
}

/* In a full record, the last entry stands for the new run too, until both must have ended. */
static void add_run(struct timeouts_record *record, const struct timeouts_event *event) {
    struct timeouts_run *run = find_run(record, event->run_id);
    if (run && run->ends_at)
        return;
    if (!run && record->runs->len < TIMEOUTS_RUNS_MAX) {
        g_array_append_vals(record->runs, &(struct timeouts_run){.id = event->run_id}, 1);
        run = run_at(record, record->runs->len - 1);
    } else if (!run) {
        run = run_at(record, record->runs->len - 1);
        run->id = UINT64_MAX;
    }
    run->ends_at = MAX(run->ends_at, event->at + event->seconds);
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
        run->needs_sec[kind] = MAX(run->needs_sec[kind], event->seconds);
}

static void shorten(const struct timeouts_record *record, const struct timeouts_event *event) {
    struct timeouts_run *run = find_run(record, event->run_id);
    if (!run)
        return;
    run->ends_at = event->seconds ? MIN(run->ends_at, event->at + event->seconds) : 0;
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
        run->needs_sec[kind] = MIN(run->needs_sec[kind], event->seconds);
}

void timeouts_shorten_runs(struct timeouts_record *record, const GArray *events) {
    for (guint i = 0; i < events->len; i++) {
        const struct timeouts_event *event = &g_array_index(events, struct timeouts_event, i);
        if (event->type == TIMEOUTS_SHORTEN)
            shorten(record, event);
    }
}

static void choose(struct timeouts_record *record, enum timeout_kind kind,
                   const struct api_sandbox *facts) {
    struct raised_timeout *timeout = &record->timeouts[kind];
    int64_t shown = timeout_of(facts, kind);
    int64_t original = timeout->original ? timeout->original : shown;
    int64_t wanted = original;
    for (guint i = 0; i < record->runs->len; i++)
        wanted = MAX(wanted, run_at(record, i)->needs_sec[kind]);
    if (facts->always_on == 1)
        wanted = MIN(wanted, shown);
    if (original <= 0 || (wanted == original && shown == original))
        stop_raising(record, kind);
    else
        *timeout = (struct raised_timeout){original, wanted, shown};
}

void timeouts_plan(struct timeouts_record *record, const struct api_sandbox *facts,
                   const GArray *events, int64_t now) {
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++) {
        const struct raised_timeout *timeout = &record->timeouts[kind];
        if (timeout_of(facts, kind) != timeout->set &&
            timeout_of(facts, kind) != timeout->set_before)
            stop_raising(record, kind);
    }
    for (guint i = 0; i < events->len; i++) {
        const struct timeouts_event *event = &g_array_index(events, struct timeouts_event, i);
        if (event->type == TIMEOUTS_RAISE)
            add_run(record, event);
        else if (event->type == TIMEOUTS_SHORTEN)
            shorten(record, event);
        else if (event->seconds == timeout_of(facts, event->kind))
            stop_raising(record, event->kind);
    }
    /* No process outlives a stop. */
    drop_runs_ended_by(record, g_strcmp0(facts->state, "stopped") == 0 ? INT64_MAX : now);
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
        choose(record, kind, facts);
    if (!timeouts_are_raised(record))
        timeouts_record_empty(record);
}

void timeouts_confirm(struct timeouts_record *record, enum timeout_kind kind, int64_t shown_sec) {
    struct raised_timeout *timeout = &record->timeouts[kind];
    /* A plan may allow less than was asked for. That is not the user's, and must be restored. */
    bool is_capped = shown_sec > timeout->set_before && shown_sec < timeout->set;
    if (shown_sec != timeout->set && !is_capped)
        return;
    timeout->set = timeout->set_before = shown_sec;
    if (shown_sec == timeout->original)
        stop_raising(record, kind);
    if (!timeouts_are_raised(record))
        timeouts_record_empty(record);
}
