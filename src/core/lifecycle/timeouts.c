/*
 * Every event leads to the same update: lock and read the record, ask for the sandbox, plan, write
 * the record, set what differs, and write the record again. A sandbox has one update at a time, and
 * the lock makes other mounts wait for it.
 */
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "timeouts_record.h"

#include <errno.h>
#include <unistd.h>
#include <uv.h>

#define LOCK_AGAIN_MS 100
/* Each wait is four times the last, so that the retries end after 45 minutes. */
#define FIRST_RETRY_MS 2000
#define RETRIES_MAX 6
#define EVENTS_MAX (4 * TIMEOUTS_RUNS_MAX)

/* A sandbox's part. */
struct timeouts {
    struct sandbox *sandbox;
    enum timeouts_state {
        TIMEOUTS_IDLE,
        TIMEOUTS_UPDATING,
        TIMEOUTS_OUTDATED, /* something has happened since it began, so another follows */
    } state;
    GArray *events;  /* of struct timeouts_event, that no record has yet */
    char *source_id; /* of a new copy, until its own record is written */
    struct waitlist next_done;
    int failures;       /* in a row */
    struct timer timer; /* for a retry, or the end of a run's time */
    struct waiter phase_changed, account_changed;
};

/* It holds the sandbox and the account. The pool uses only the fields from `state_dir` on. */
struct timeouts_update {
    struct timeouts *timeouts;
    struct sandbox *sandbox;
    struct waitlist done;
    struct waiter step;
    struct timer pause;
    GArray *events; /* taken from the part, and given back unless they are written */
    int64_t began_at;
    uint64_t asked;
    bool is_raising;
    enum timeout_kind kind;                       /* that is being sent */
    struct raised_timeout changed[TIMEOUT_KINDS]; /* as planned, once the service shows it */
    struct fault fault;                           /* the first */
    uv_work_t work;

    const char *state_dir;
    char *id, *source_id;
    struct timeouts_record record;
    int lock;
    bool must_write;
    struct fault disk_fault;
};

static const char *const names[] = {[TIMEOUT_MAIN] = "timeout", [TIMEOUT_IDLE] = "idle timeout"};

static void begin(void *context);

static void enter(struct timeouts *timeouts, enum timeouts_state state) {
    static const char *const states[] = {[TIMEOUTS_IDLE] = "idle",
                                         [TIMEOUTS_UPDATING] = "updating",
                                         [TIMEOUTS_OUTDATED] = "outdated"};
    if (state != timeouts->state)
        trace("timeouts sandbox=%s state=%s", timeouts->sandbox->facts->id, states[state]);
    timeouts->state = state;
}

static int64_t unix_now(void) {
    return g_get_real_time() / G_USEC_PER_SEC;
}

static struct timeouts_update *update_of(uv_work_t *work) {
    return CONTAINER_OF(work, struct timeouts_update, work);
}

static void keep_fault(struct timeouts_update *update, const struct fault *fault) {
    if (fault && fault->code && !update->fault.code)
        update->fault = *fault;
}

static struct fault explain(const struct timeouts_update *update) {
    struct fault fault;
    fault_set(&fault, update->fault.code,
              update->is_raising ? "it is kept all the same, but ends if the sandbox times out; "
                                   "write `keep` to try again"
                                 : "the mount tries again, and so does the next; or set them with "
                                   "`extend` and `idle`",
              "the sandbox's timeouts could not be %s: %s",
              update->is_raising ? "raised for a kept command" : "restored", update->fault.cause);
    g_strlcpy(fault.request_id, update->fault.request_id, sizeof fault.request_id);
    return fault;
}

static void schedule(struct timeouts *timeouts, const struct timeouts_record *record) {
    int64_t delay_ms = INT64_MAX;
    for (guint i = 0; i < record->runs->len; i++) {
        int64_t left = g_array_index(record->runs, struct timeouts_run, i).ends_at - unix_now();
        if (left > 0 || !timeouts->failures)
            delay_ms = MIN(delay_ms, MAX(left, 1) * 1000);
    }
    if (timeouts->failures > 0 && timeouts->failures <= RETRIES_MAX)
        delay_ms = MIN(delay_ms, (int64_t)FIRST_RETRY_MS << 2 * (timeouts->failures - 1));
    if (delay_ms < INT64_MAX && timeouts->sandbox->account->state == ACCOUNT_OPEN)
        timer_start(&timeouts->timer, delay_ms, begin, timeouts);
}

static void on_unlocked(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct timeouts_update *update = update_of(work);
    struct timeouts *timeouts = update->timeouts;
    struct sandbox *sandbox = update->sandbox;
    keep_fault(update, &update->disk_fault);
    struct fault fault = explain(update);
    trace("timeouts sandbox=%s raised=%d runs=%u error=%s", update->id,
          timeouts_are_raised(&update->record), update->record.runs->len, trace_errno(fault.code));
    timeouts->failures = fault.code ? timeouts->failures + 1 : 0;
    if (fault.code && sandbox->account->state != ACCOUNT_OPEN) /* nobody reads `errors` now */
        g_warning("%s: %s", update->id, fault.cause);
    else if (timeouts->failures == 1 && waitlist_is_empty(&update->done))
        sandbox_report_late(sandbox, "exec", &fault);
    if (fault.code)
        g_array_prepend_vals(timeouts->events, update->events->data, update->events->len);
    else if (update->source_id)
        g_clear_pointer(&timeouts->source_id, g_free);
    bool is_outdated = timeouts->state == TIMEOUTS_OUTDATED;
    enter(timeouts, TIMEOUTS_IDLE);
    if (is_outdated)
        begin(timeouts);
    else
        schedule(timeouts, &update->record);
    waitlist_wake(&update->done, fault.code ? &fault : NULL);
    g_array_unref(update->events);
    g_array_unref(update->record.runs);
    g_free(update->source_id);
    g_free(update->id);
    account_release(sandbox->account);
    sandbox_unref(sandbox);
}

static void write_on_pool(uv_work_t *work) {
    struct timeouts_update *update = update_of(work);
    if (update->must_write)
        timeouts_record_write(update->state_dir, update->id, &update->record, &update->disk_fault);
    update->must_write = false;
}

static void unlock_on_pool(uv_work_t *work) {
    write_on_pool(work);
    if (update_of(work)->lock >= 0)
        close(update_of(work)->lock);
}

static void finish(struct timeouts_update *update, const struct fault *fault) {
    keep_fault(update, fault);
    uv_queue_work(uv_default_loop(), &update->work, unlock_on_pool, on_unlocked);
}

/* False if the mount has stopped waiting, and the update is ended. */
static bool may_continue(struct timeouts_update *update) {
    struct fault fault;
    struct account *account = update->sandbox->account;
    if (account->state != ACCOUNT_STOPPED || account_is_open(account, &fault))
        return true;
    finish(update, &fault);
    return false;
}

static void note_change(const struct timeouts_update *update, enum timeout_kind kind, double rate) {
    const struct raised_timeout *timeout = &update->changed[kind];
    bool is_raised = timeout->set > timeout->set_before;
    struct fault note;
    g_autofree char *cost =
        is_raised && !isnan(rate)
            ? g_strdup_printf(
                  ", so that running unused may cost up to $%s",
                  text_of_figure(MAX(rate * (double)timeout->set / 3600, 1) / 100, 2).text)
            : g_strdup("");
    fault_set(&note, 0, is_raised ? "a mount restores it once the run has ended" : "",
              "the sandbox's %s is %s from %" G_GINT64_FORMAT " s to %" G_GINT64_FORMAT " s%s%s",
              names[kind],
              is_raised                           ? "raised"
              : timeout->set == timeout->original ? "restored"
                                                  : "lowered",
              timeout->set_before, timeout->set, is_raised ? " for a kept command" : "", cost);
    sandbox_report(update->sandbox, "exec", &note);
}

static void note_changes(struct timeouts_update *update, double rate) {
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++) {
        if (update->changed[kind].set)
            note_change(update, kind, rate);
    }
    finish(update, NULL);
}

static void on_rate_known(void *update, struct api_result *result) {
    note_changes(update, result->fault ? NAN : result->usage.running_rate_cents_per_hour);
}

static void ask_rate(struct timeouts_update *update) {
    struct account *account = update->sandbox->account;
    bool has_raised = false;
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
        has_raised |= update->changed[kind].set > update->changed[kind].set_before;
    if (has_raised && account->state == ACCOUNT_OPEN && !sandbox_is_local(update->sandbox))
        api_get_usage(account->api, update->id,
                      &(struct api_terms){on_rate_known, update, .reserved = true});
    else
        note_changes(update, NAN);
}

static void send_next(struct timeouts_update *update) {
    for (; update->kind < TIMEOUT_KINDS; update->kind++) {
        const struct raised_timeout *timeout = &update->record.timeouts[update->kind];
        if (timeout->set == timeout->set_before)
            continue;
        if (may_continue(update))
            lifecycle_set_timeout(update->sandbox, update->kind, timeout->set, &update->step);
        return;
    }
    ask_rate(update);
}

static void on_sent(struct waiter *step, const struct fault *fault) {
    struct timeouts_update *update = CONTAINER_OF(step, struct timeouts_update, step);
    struct raised_timeout planned = update->record.timeouts[update->kind];
    if (fault && !update->fault.code)
        update->is_raising = planned.set > planned.set_before;
    keep_fault(update, fault);
    if (!fault)
        update->changed[update->kind] = planned;
    timeouts_confirm(&update->record, update->kind,
                     fault ? timeout_of(update->sandbox->facts, update->kind) : planned.set);
    update->must_write = true;
    update->kind++;
    send_next(update);
}

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct timeouts_update *update = update_of(work);
    if (update->disk_fault.code) {
        finish(update, NULL);
        return;
    }
    g_array_set_size(update->events, 0);
    update->step.wake = on_sent;
    send_next(update);
}

static void forget(struct timeouts_update *update) {
    timeouts_record_empty(&update->record);
    update->must_write = true;
    finish(update, NULL);
}

/* Its own question, as one that is under way may be from before the lock. */
static void on_looked(void *context, struct api_result *result) {
    struct timeouts_update *update = context;
    if (!result->fault) {
        timeouts_plan(&update->record, result->sandbox, update->events, unix_now());
        sandbox_learn(update->sandbox, g_steal_pointer(&result->sandbox), update->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(update->sandbox, update->asked);
    }
    if (update->sandbox->phase == SANDBOX_GONE) {
        forget(update);
    } else if (result->fault) {
        /* A later mount must know which runs have ended. */
        timeouts_shorten_runs(&update->record, update->events);
        update->must_write = true;
        finish(update, result->fault);
    } else {
        update->must_write = true;
        uv_queue_work(uv_default_loop(), &update->work, write_on_pool, on_written);
    }
}

static void read_on_pool(uv_work_t *work) {
    struct timeouts_update *update = update_of(work);
    struct timeouts_record *record = &update->record;
    update->lock = timeouts_record_lock(update->state_dir, update->id, &update->disk_fault);
    if (update->lock < 0 ||
        !timeouts_record_read(update->state_dir, update->id, record, &update->disk_fault) ||
        !update->source_id || timeouts_are_raised(record))
        return;
    /* A copy has the raised timeouts, and none of the runs. */
    timeouts_record_read(update->state_dir, update->source_id, record, &(struct fault){0});
    g_array_set_size(record->runs, 0);
    update->must_write = timeouts_are_raised(record);
}

static void read_record(void *context);

static void on_read(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct timeouts_update *update = update_of(work);
    struct account *account = update->sandbox->account;
    struct fault fault = update->disk_fault;
    update->disk_fault.code = 0;
    if (fault.code == EBADMSG) {
        sandbox_report_late(update->sandbox, "exec", &fault);
        update->must_write = true;
        fault.code = 0;
    }
    if (!may_continue(update))
        return;
    if (fault.code == EAGAIN &&
        clock_ms() - update->began_at < account->settings.lifecycle_timeout_ms) {
        timer_start(&update->pause, LOCK_AGAIN_MS, read_record, update);
    } else if (fault.code || (!update->is_raising && !timeouts_are_raised(&update->record))) {
        finish(update, &fault);
    } else if (update->sandbox->phase == SANDBOX_GONE) {
        forget(update);
    } else {
        update->asked = ++account->ticks;
        api_get_sandbox(
            account->api, update->id,
            &(struct api_terms){on_looked, update, .reserved = true, .waits_for_budget = true});
    }
}

static void read_record(void *context) {
    struct timeouts_update *update = context;
    uv_queue_work(uv_default_loop(), &update->work, read_on_pool, on_read);
}

static GArray *new_events(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct timeouts_event));
}

static void begin(void *context) {
    struct timeouts *timeouts = context;
    struct account *account = timeouts->sandbox->account;
    if (timeouts->state != TIMEOUTS_IDLE) {
        enter(timeouts, TIMEOUTS_OUTDATED);
        return;
    }
    timer_stop(&timeouts->timer);
    if (account->state == ACCOUNT_STOPPED) {
        waitlist_wake(&timeouts->next_done, NULL);
        return;
    }
    struct timeouts_update *update = g_new(struct timeouts_update, 1);
    *update = (struct timeouts_update){
        .timeouts = timeouts,
        .sandbox = sandbox_ref(timeouts->sandbox),
        .began_at = clock_ms(),
        .state_dir = account->settings.state_dir,
        .id = g_strdup(timeouts->sandbox->facts->id),
        .source_id = g_strdup(timeouts->source_id),
        .events = timeouts->events,
        .record.runs = g_array_new(FALSE, FALSE, sizeof(struct timeouts_run)),
    };
    for (guint i = 0; i < update->events->len; i++)
        update->is_raising |=
            g_array_index(update->events, struct timeouts_event, i).type == TIMEOUTS_RAISE;
    timeouts->events = new_events();
    enter(timeouts, TIMEOUTS_UPDATING);
    waitlist_move(&update->done, &timeouts->next_done);
    account_hold(account);
    read_record(update);
}

/* A stop ends every run, and the service may take in one state what it refused in another. */
static void on_phase_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct timeouts *timeouts = CONTAINER_OF(waiter, struct timeouts, phase_changed);
    enum sandbox_phase phase = timeouts->sandbox->phase;
    waitlist_add(&timeouts->sandbox->phase_changed, waiter);
    if (phase == SANDBOX_STOPPED || phase == SANDBOX_GONE ||
        (timeouts->failures && phase != SANDBOX_CHANGING))
        begin(timeouts);
}

static void on_account_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct timeouts *timeouts = CONTAINER_OF(waiter, struct timeouts, account_changed);
    timer_stop(&timeouts->timer);
    if (timeouts->failures && timeouts->state == TIMEOUTS_IDLE)
        begin(timeouts);
}

static void *create_timeouts(void *owner) {
    struct sandbox *sandbox = owner;
    struct timeouts *timeouts = g_new(struct timeouts, 1);
    *timeouts =
        (struct timeouts){sandbox, .events = new_events(), .phase_changed.wake = on_phase_changed,
                          .account_changed.wake = on_account_changed};
    waitlist_add(&sandbox->phase_changed, &timeouts->phase_changed);
    if (sandbox->account->state == ACCOUNT_OPEN)
        waitlist_add(&sandbox->account->state_changed, &timeouts->account_changed);
    return timeouts;
}

static void destroy_timeouts(void *part) {
    g_autofree struct timeouts *timeouts = part;
    timer_stop(&timeouts->timer);
    waiter_leave(&timeouts->phase_changed);
    waiter_leave(&timeouts->account_changed);
    g_array_unref(timeouts->events);
    g_free(timeouts->source_id);
}

static const struct part_kind part_kind = {"timeouts", create_timeouts, destroy_timeouts};

static struct timeouts *timeouts_of(struct sandbox *sandbox) {
    return part_get(&sandbox->parts, &part_kind, sandbox);
}

void timeouts_reconcile(struct sandbox *sandbox, struct waiter *waiter) {
    if (waiter)
        waitlist_add(&timeouts_of(sandbox)->next_done, waiter);
    begin(timeouts_of(sandbox));
}

static void add_event(struct sandbox *sandbox, struct timeouts_event event, struct waiter *waiter) {
    GArray *events = timeouts_of(sandbox)->events;
    if (events->len >= EVENTS_MAX)
        g_array_remove_range(events, 0, events->len - EVENTS_MAX + 1);
    timeouts_of(sandbox)->failures = 0;
    event.at = unix_now() + 1; /* rounded up */
    g_array_append_val(events, event);
    timeouts_reconcile(sandbox, waiter);
}

void timeouts_raise(struct sandbox *sandbox, uint64_t run_id, int64_t seconds,
                    struct waiter *waiter) {
    add_event(sandbox, (struct timeouts_event){TIMEOUTS_RAISE, run_id, .seconds = seconds}, waiter);
}

void timeouts_shorten(struct sandbox *sandbox, uint64_t run_id, int64_t seconds,
                      struct waiter *waiter) {
    add_event(sandbox, (struct timeouts_event){TIMEOUTS_SHORTEN, run_id, .seconds = seconds},
              waiter);
}

void timeouts_note_choice(struct sandbox *sandbox, enum timeout_kind kind, int64_t seconds) {
    /* Any other value shows by itself. */
    if (part_find(&sandbox->parts, &part_kind) && timeout_of(sandbox->facts, kind) == seconds)
        add_event(sandbox,
                  (struct timeouts_event){TIMEOUTS_CHOICE, .seconds = seconds, .kind = kind}, NULL);
}

void timeouts_restore_copy(const struct sandbox *source, struct sandbox *copy,
                           struct waiter *waiter) {
    struct timeouts *timeouts = timeouts_of(copy);
    g_free(timeouts->source_id);
    timeouts->source_id = g_strdup(source->facts->id);
    timeouts_reconcile(copy, waiter);
}
