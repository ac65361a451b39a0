#include "miosafs/core/exec/cover.h"

#include "miosafs/core/lifecycle/timeouts.h"

static int64_t seconds_left(const struct run *run) {
    return MAX(run->timeout_sec - (clock_ms() - run->sent_at) / 1000, 1);
}

/* This mount cannot see it, and it may be running. */
static bool is_out_of_sight(const struct session *session) {
    return session_is_detached(session) || session->keeping.attachment == GIVEN_UP;
}

static bool is_covered(const struct cover *cover) {
    return cover->state == COVER_GIVEN || cover->state == COVER_ASSUMED;
}

static void give(struct cover *cover, int64_t seconds, struct waiter *waiter) {
    cover->state = COVER_GIVEN;
    timeouts_raise(cover->run->session.sandbox, cover->run->session.id, seconds, waiter);
}

static void withdraw(struct cover *cover, struct waiter *waiter) {
    cover->state = COVER_NONE;
    timeouts_shorten(cover->run->session.sandbox, cover->run->session.id, 0, waiter);
}

static void on_changed(struct waiter *changed, const struct fault *unused G_GNUC_UNUSED) {
    struct cover *cover = CONTAINER_OF(changed, struct cover, changed);
    struct session *session = &cover->run->session;
    bool may_run = session->state == SESSION_RUNNING || is_out_of_sight(session);
    waitlist_add(&session->changed, changed);
    if (session->state == SESSION_STARTING)
        cover->state = session->keeping.is_kept ? COVER_AT_START : COVER_NONE;
    else if (cover->state == COVER_AT_START && may_run)
        give(cover, cover->run->timeout_sec, NULL);
    else if (cover->state == COVER_AT_START)
        cover->state = COVER_NONE;
    else if (is_covered(cover) && !may_run)
        withdraw(cover, NULL);
}

void cover_follow(struct cover *cover, struct run *run) {
    cover_finish(cover);
    *cover = (struct cover){run, session_is_detached(&run->session) ? COVER_ASSUMED : COVER_NONE,
                            .changed.wake = on_changed};
    waitlist_add(&run->session.changed, &cover->changed);
}

void cover_finish(struct cover *cover) {
    waiter_leave(&cover->changed);
}

void cover_shorten(struct cover *cover) {
    const struct run *run = cover->run;
    if (is_covered(cover) && run->session.state == SESSION_RUNNING)
        timeouts_shorten(run->session.sandbox, run->session.id, seconds_left(run), NULL);
}

/* A write of `keep` or `unkeep`, whose two parts go on at the same time. */
struct keep_write {
    struct sandbox *sandbox;
    struct waiter kept, covered;
    int parts_left;
    struct fault keeping_fault, timeouts_fault;
    struct waitlist done;
};

static void end_part(struct keep_write *write) {
    if (--write->parts_left > 0)
        return;
    const struct fault *fault =
        write->keeping_fault.code ? &write->keeping_fault : &write->timeouts_fault;
    if (write->timeouts_fault.code &&
        (write->keeping_fault.code || waitlist_is_empty(&write->done)))
        sandbox_report_late(write->sandbox, "exec", &write->timeouts_fault);
    waitlist_wake(&write->done, fault->code ? fault : NULL);
    sandbox_unref(write->sandbox);
    g_free(write);
}

static void on_kept(struct waiter *kept, const struct fault *fault) {
    struct keep_write *write = CONTAINER_OF(kept, struct keep_write, kept);
    if (fault)
        write->keeping_fault = *fault;
    end_part(write);
}

static void on_covered(struct waiter *covered, const struct fault *fault) {
    struct keep_write *write = CONTAINER_OF(covered, struct keep_write, covered);
    if (fault)
        write->timeouts_fault = *fault;
    end_part(write);
}

void cover_keep(struct cover *cover, bool is_kept, struct waiter *waiter) {
    struct session *session = &cover->run->session;
    struct keep_write *write = g_new(struct keep_write, 1);
    *write = (struct keep_write){sandbox_ref(session->sandbox), .kept.wake = on_kept,
                                 .covered.wake = on_covered, .parts_left = 2};
    waitlist_add(&write->done, waiter);
    session_keep(session, is_kept, &write->kept);
    run_note_saving(cover->run);
    bool needs_cover = session->keeping.is_kept && session->state == SESSION_RUNNING;
    if (needs_cover) /* also anew: it may have failed, or not have been needed then */
        give(cover, seconds_left(cover->run), &write->covered);
    else if (is_covered(cover) && !is_out_of_sight(session))
        withdraw(cover, &write->covered);
    else
        end_part(write);
}
