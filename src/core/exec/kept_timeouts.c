/* Has the sandbox's timeouts raised while a run is kept, so that they do not end it. */
#include "miosafs/core/exec/run.h"
#include "miosafs/core/lifecycle/timeouts.h"

static int64_t seconds_left(const struct run *run) {
    return MAX(run->timeout_sec - (clock_ms() - run->sent_at) / 1000, 1);
}

/* This mount cannot see it, and it may be running. */
static bool may_run_unseen(const struct session *session) {
    return session_is_detached(session) || session->keeping.attachment == GIVEN_UP;
}

static void set_state(struct run *run, enum run_raise state) {
    static const char *const names[] = {"none", "at_start", "requested"};
    if (state != run->raise)
        session_trace(&run->session, "event=timeouts raise=%s", names[state]);
    run->raise = state;
}

static void raise_timeouts(struct run *run, int64_t seconds, struct waiter *waiter) {
    set_state(run, RAISE_REQUESTED);
    timeouts_raise(run->session.sandbox, run->session.id, seconds, waiter);
}

static void restore_timeouts(struct run *run, struct waiter *waiter) {
    set_state(run, RAISE_NONE);
    timeouts_shorten(run->session.sandbox, run->session.id, 0, waiter);
}

static void on_changed(struct waiter *changed, const struct fault *unused G_GNUC_UNUSED) {
    struct run *run = CONTAINER_OF(changed, struct run, state_changed);
    struct session *session = &run->session;
    bool may_run = session->state == SESSION_RUNNING || may_run_unseen(session);
    waitlist_add(&session->changed, changed);
    if (session->state == SESSION_STARTING)
        set_state(run, session->keeping.is_kept ? RAISE_AT_START : RAISE_NONE);
    else if (run->raise == RAISE_AT_START && may_run)
        raise_timeouts(run, run->timeout_sec, NULL);
    else if (run->raise == RAISE_AT_START)
        set_state(run, RAISE_NONE);
    else if (run->raise == RAISE_REQUESTED && !may_run)
        restore_timeouts(run, NULL);
}

void kept_timeouts_follow(struct run *run) {
    run->state_changed.wake = on_changed;
    set_state(run, session_is_detached(&run->session) ? RAISE_REQUESTED : RAISE_NONE);
    waitlist_add(&run->session.changed, &run->state_changed);
}

void kept_timeouts_shorten(struct run *run) {
    if (run->raise == RAISE_REQUESTED && run->session.state == SESSION_RUNNING)
        timeouts_shorten(run->session.sandbox, run->session.id, seconds_left(run), NULL);
}

/* A write of `keep` or `unkeep`, whose two parts go on at the same time. */
struct keep_write {
    struct sandbox *sandbox;
    struct keep_part {
        struct waiter waiter;
        struct keep_write *write;
        struct fault fault;
    } keeping, timeouts;
    int parts_left;
    struct waitlist done;
};

static void end_part(struct waiter *waiter, const struct fault *failure) {
    struct keep_part *part = CONTAINER_OF(waiter, struct keep_part, waiter);
    struct keep_write *write = part->write;
    if (failure)
        part->fault = *failure;
    if (--write->parts_left > 0)
        return;
    const struct fault *fault =
        write->keeping.fault.code ? &write->keeping.fault : &write->timeouts.fault;
    if (write->timeouts.fault.code &&
        (write->keeping.fault.code || waitlist_is_empty(&write->done)))
        sandbox_report_late(write->sandbox, "exec", &write->timeouts.fault);
    waitlist_wake(&write->done, fault->code ? fault : NULL);
    sandbox_unref(write->sandbox);
    g_free(write);
}

void run_keep(struct run *run, bool is_kept, struct waiter *waiter) {
    struct session *session = &run->session;
    struct keep_write *write = g_new(struct keep_write, 1);
    struct keep_part part = {.waiter.wake = end_part, .write = write};
    *write = (struct keep_write){sandbox_ref(session->sandbox), part, part, .parts_left = 2};
    waitlist_add(&write->done, waiter);
    session_keep(session, is_kept, &write->keeping.waiter);
    run_note_saving(run);
    /* Each `keep` asks again: the last request may have failed, or not have been needed then. */
    if (session->keeping.is_kept && session->state == SESSION_RUNNING)
        raise_timeouts(run, seconds_left(run), &write->timeouts.waiter);
    else if (run->raise == RAISE_REQUESTED && !may_run_unseen(session))
        restore_timeouts(run, &write->timeouts.waiter);
    else
        end_part(&write->timeouts.waiter, NULL);
}
