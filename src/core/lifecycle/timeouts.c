/*
 * Every event leads to the same pass: lock and read the record, look at the sandbox, plan, write
 * the record, send what differs, and write the record again. A sandbox has one pass at a time, and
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
#define EVENTS_MAX (4 * COVERED_RUNS_MAX)

/* A sandbox's part. */
struct timeouts {
    struct sandbox *sandbox;
    enum {
        PASS_NONE,
        PASS_UNDER_WAY,
        PASS_OUTDATED, /* something has happened since it began, so another follows */
    } state;
    GArray *events;  /* of struct timeouts_event, that no record has yet */
    char *source_id; /* of a new copy, until its own record is written */
    struct waitlist next_done;
    int failures;       /* in a row */
    struct timer timer; /* for a retry, or the end of a run's time */
    struct waiter phase_changed, account_changed;
};

/* It holds the sandbox and the account. The pool uses only the fields from `state_dir` on. */
struct timeouts_pass {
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

static int64_t unix_now(void) {
    return g_get_real_time() / G_USEC_PER_SEC;
}

static struct timeouts_pass *pass_of(uv_work_t *work) {
    return CONTAINER_OF(work, struct timeouts_pass, work);
}

static void keep_fault(struct timeouts_pass *pass, const struct fault *fault) {
    if (fault && fault->code && !pass->fault.code)
        pass->fault = *fault;
}

static struct fault explain(const struct timeouts_pass *pass) {
    struct fault fault;
    fault_set(&fault, pass->fault.code,
              pass->is_raising ? "it is kept all the same, but ends if the sandbox times out; "
                                 "write `keep` to try again"
                               : "the mount tries again, and so does the next; or set them with "
                                 "`extend` and `idle`",
              "the sandbox's timeouts could not be %s: %s",
              pass->is_raising ? "raised for a kept command" : "restored", pass->fault.cause);
    g_strlcpy(fault.request_id, pass->fault.request_id, sizeof fault.request_id);
    return fault;
}

static void schedule(struct timeouts *timeouts, const struct timeouts_record *record) {
    int64_t delay_ms = INT64_MAX;
    for (guint i = 0; i < record->runs->len; i++) {
        int64_t left = g_array_index(record->runs, struct covered_run, i).ends_at - unix_now();
        if (left > 0 || !timeouts->failures)
            delay_ms = MIN(delay_ms, MAX(left, 1) * 1000);
    }
    if (timeouts->failures > 0 && timeouts->failures <= RETRIES_MAX)
        delay_ms = MIN(delay_ms, (int64_t)FIRST_RETRY_MS << 2 * (timeouts->failures - 1));
    if (delay_ms < INT64_MAX && timeouts->sandbox->account->state == ACCOUNT_OPEN)
        timer_start(&timeouts->timer, delay_ms, begin, timeouts);
}

static void on_unlocked(uv_work_t *work, int status G_GNUC_UNUSED) {
    g_autofree struct timeouts_pass *pass = pass_of(work);
    struct timeouts *timeouts = pass->timeouts;
    struct sandbox *sandbox = pass->sandbox;
    keep_fault(pass, &pass->disk_fault);
    struct fault fault = explain(pass);
    trace("timeouts sandbox=%s raised=%d runs=%u errno=%s", pass->id,
          timeouts_are_raised(&pass->record), pass->record.runs->len, trace_errno(fault.code));
    timeouts->failures = fault.code ? timeouts->failures + 1 : 0;
    if (fault.code && sandbox->account->state != ACCOUNT_OPEN) /* nobody reads `errors` now */
        g_warning("%s: %s", pass->id, fault.cause);
    else if (timeouts->failures == 1 && waitlist_is_empty(&pass->done))
        sandbox_report_late(sandbox, "exec", &fault);
    if (fault.code)
        g_array_prepend_vals(timeouts->events, pass->events->data, pass->events->len);
    else if (pass->source_id)
        g_clear_pointer(&timeouts->source_id, g_free);
    bool is_outdated = timeouts->state == PASS_OUTDATED;
    timeouts->state = PASS_NONE;
    if (is_outdated)
        begin(timeouts);
    else
        schedule(timeouts, &pass->record);
    waitlist_wake(&pass->done, fault.code ? &fault : NULL);
    g_array_unref(pass->events);
    g_array_unref(pass->record.runs);
    g_free(pass->source_id);
    g_free(pass->id);
    account_release(sandbox->account);
    sandbox_unref(sandbox);
}

static void write_on_pool(uv_work_t *work) {
    struct timeouts_pass *pass = pass_of(work);
    if (pass->must_write)
        timeouts_record_write(pass->state_dir, pass->id, &pass->record, &pass->disk_fault);
    pass->must_write = false;
}

static void unlock_on_pool(uv_work_t *work) {
    write_on_pool(work);
    if (pass_of(work)->lock >= 0)
        close(pass_of(work)->lock);
}

static void finish(struct timeouts_pass *pass, const struct fault *fault) {
    keep_fault(pass, fault);
    uv_queue_work(uv_default_loop(), &pass->work, unlock_on_pool, on_unlocked);
}

/* False if the mount has stopped waiting, and the pass is ended. */
static bool may_go_on(struct timeouts_pass *pass) {
    struct fault fault;
    struct account *account = pass->sandbox->account;
    if (account->state != ACCOUNT_STOPPED || account_is_open(account, &fault))
        return true;
    finish(pass, &fault);
    return false;
}

static void note_change(const struct timeouts_pass *pass, enum timeout_kind kind, double rate) {
    const struct raised_timeout *timeout = &pass->changed[kind];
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
    sandbox_report(pass->sandbox, "exec", &note);
}

static void note_changes(struct timeouts_pass *pass, double rate) {
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++) {
        if (pass->changed[kind].set)
            note_change(pass, kind, rate);
    }
    finish(pass, NULL);
}

static void on_rate_known(void *pass, struct api_result *result) {
    note_changes(pass, result->fault ? NAN : result->usage.running_rate_cents_per_hour);
}

static void ask_rate(struct timeouts_pass *pass) {
    struct account *account = pass->sandbox->account;
    bool has_raised = false;
    for (enum timeout_kind kind = 0; kind < TIMEOUT_KINDS; kind++)
        has_raised |= pass->changed[kind].set > pass->changed[kind].set_before;
    if (has_raised && account->state == ACCOUNT_OPEN && !sandbox_is_local(pass->sandbox))
        api_get_usage(account->api, pass->id,
                      &(struct api_terms){on_rate_known, pass, .reserved = true});
    else
        note_changes(pass, NAN);
}

static void send_next(struct timeouts_pass *pass) {
    for (; pass->kind < TIMEOUT_KINDS; pass->kind++) {
        const struct raised_timeout *timeout = &pass->record.timeouts[pass->kind];
        if (timeout->set == timeout->set_before)
            continue;
        if (may_go_on(pass))
            lifecycle_set_timeout(pass->sandbox, pass->kind, timeout->set, &pass->step);
        return;
    }
    ask_rate(pass);
}

static void on_sent(struct waiter *step, const struct fault *fault) {
    struct timeouts_pass *pass = CONTAINER_OF(step, struct timeouts_pass, step);
    struct raised_timeout planned = pass->record.timeouts[pass->kind];
    if (fault && !pass->fault.code)
        pass->is_raising = planned.set > planned.set_before;
    keep_fault(pass, fault);
    if (!fault)
        pass->changed[pass->kind] = planned;
    timeouts_confirm(&pass->record, pass->kind,
                     fault ? timeout_of(pass->sandbox->facts, pass->kind) : planned.set);
    pass->must_write = true;
    pass->kind++;
    send_next(pass);
}

static void on_written(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct timeouts_pass *pass = pass_of(work);
    if (pass->disk_fault.code) {
        finish(pass, NULL);
        return;
    }
    g_array_set_size(pass->events, 0);
    pass->step.wake = on_sent;
    send_next(pass);
}

static void forget(struct timeouts_pass *pass) {
    timeouts_record_empty(&pass->record);
    pass->must_write = true;
    finish(pass, NULL);
}

/* Its own question, as one that is under way may be from before the lock. */
static void on_looked(void *context, struct api_result *result) {
    struct timeouts_pass *pass = context;
    if (!result->fault) {
        timeouts_plan(&pass->record, result->sandbox, pass->events, unix_now());
        sandbox_learn(pass->sandbox, g_steal_pointer(&result->sandbox), pass->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(pass->sandbox, pass->asked);
    }
    if (pass->sandbox->phase == SANDBOX_GONE) {
        forget(pass);
    } else if (result->fault) {
        /* A later mount must know which runs have ended. */
        timeouts_shorten_runs(&pass->record, pass->events);
        pass->must_write = true;
        finish(pass, result->fault);
    } else {
        pass->must_write = true;
        uv_queue_work(uv_default_loop(), &pass->work, write_on_pool, on_written);
    }
}

static void read_on_pool(uv_work_t *work) {
    struct timeouts_pass *pass = pass_of(work);
    struct timeouts_record *record = &pass->record;
    pass->lock = timeouts_record_lock(pass->state_dir, pass->id, &pass->disk_fault);
    if (pass->lock < 0 ||
        !timeouts_record_read(pass->state_dir, pass->id, record, &pass->disk_fault) ||
        !pass->source_id || timeouts_are_raised(record))
        return;
    /* A copy has the raised timeouts, and none of the runs. */
    timeouts_record_read(pass->state_dir, pass->source_id, record, &(struct fault){0});
    g_array_set_size(record->runs, 0);
    pass->must_write = timeouts_are_raised(record);
}

static void read_record(void *context);

static void on_read(uv_work_t *work, int status G_GNUC_UNUSED) {
    struct timeouts_pass *pass = pass_of(work);
    struct account *account = pass->sandbox->account;
    struct fault fault = pass->disk_fault;
    pass->disk_fault.code = 0;
    if (fault.code == EBADMSG) {
        sandbox_report_late(pass->sandbox, "exec", &fault);
        pass->must_write = true;
        fault.code = 0;
    }
    if (!may_go_on(pass))
        return;
    if (fault.code == EAGAIN &&
        clock_ms() - pass->began_at < account->settings.lifecycle_timeout_ms) {
        timer_start(&pass->pause, LOCK_AGAIN_MS, read_record, pass);
    } else if (fault.code || (!pass->is_raising && !timeouts_are_raised(&pass->record))) {
        finish(pass, &fault);
    } else if (pass->sandbox->phase == SANDBOX_GONE) {
        forget(pass);
    } else {
        pass->asked = ++account->ticks;
        api_get_sandbox(
            account->api, pass->id,
            &(struct api_terms){on_looked, pass, .reserved = true, .waits_for_budget = true});
    }
}

static void read_record(void *context) {
    struct timeouts_pass *pass = context;
    uv_queue_work(uv_default_loop(), &pass->work, read_on_pool, on_read);
}

static GArray *new_events(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct timeouts_event));
}

static void begin(void *context) {
    struct timeouts *timeouts = context;
    struct account *account = timeouts->sandbox->account;
    if (timeouts->state != PASS_NONE) {
        timeouts->state = PASS_OUTDATED;
        return;
    }
    timer_stop(&timeouts->timer);
    if (account->state == ACCOUNT_STOPPED) {
        waitlist_wake(&timeouts->next_done, NULL);
        return;
    }
    struct timeouts_pass *pass = g_new(struct timeouts_pass, 1);
    *pass = (struct timeouts_pass){
        .timeouts = timeouts,
        .sandbox = sandbox_ref(timeouts->sandbox),
        .began_at = clock_ms(),
        .state_dir = account->settings.state_dir,
        .id = g_strdup(timeouts->sandbox->facts->id),
        .source_id = g_strdup(timeouts->source_id),
        .events = timeouts->events,
        .record.runs = g_array_new(FALSE, FALSE, sizeof(struct covered_run)),
    };
    for (guint i = 0; i < pass->events->len; i++)
        pass->is_raising |=
            g_array_index(pass->events, struct timeouts_event, i).type == TIMEOUTS_COVER;
    timeouts->events = new_events();
    timeouts->state = PASS_UNDER_WAY;
    waitlist_move(&pass->done, &timeouts->next_done);
    account_hold(account);
    read_record(pass);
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
    if (timeouts->failures && timeouts->state == PASS_NONE)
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

void timeouts_cover(struct sandbox *sandbox, uint64_t run_id, int64_t seconds,
                    struct waiter *waiter) {
    add_event(sandbox, (struct timeouts_event){TIMEOUTS_COVER, run_id, .seconds = seconds}, waiter);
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
