#include "miosafs/base/trace.h"
#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/core/session/session.h"

#include <assert.h>
#include <errno.h>

#define DELIVERY_POLL_MS 10
/* A program may never read its input, and the wait for that keeps its sandbox awake. */
#define STALLED_TIMEOUTS 2

static void set_attachment(struct session *session, enum keeping_attachment attachment,
                           const struct fault *why) {
    static const char *const names[] = {"attached", "detached", "attaching", "catching_up",
                                        "given_up"};
    if (attachment != session->keeping.attachment)
        session_trace(session, "event=%s error=%s", names[attachment],
                      trace_errno(why ? why->code : 0));
    session->keeping.attachment = attachment;
    assert(!session_is_detached(session) || (session->keeping.is_kept && session->job));
}

static struct kept_record *record_of(struct session *session, bool is_recorded) {
    struct kept_work work = {session->id, session->kind->is_terminal, session_name(session),
                             .is_recorded = is_recorded};
    if (!session->keeping.record)
        session->keeping.record = kept_record_create(session->sandbox, &work);
    return session->keeping.record;
}

static void end_change(struct keeping *keeping, const struct fault *fault) {
    waiter_leave(&keeping->recorded);
    waiter_leave(&keeping->delivered);
    waitlist_wake(&keeping->changed, fault);
}

static void on_recorded(struct waiter *waiter, const struct fault *fault) {
    struct keeping *keeping = CONTAINER_OF(waiter, struct keeping, recorded);
    struct fault told = fault ? *fault : (struct fault){0};
    if (keeping->is_kept)
        g_strlcpy(told.cure, "it is kept all the same, but a later mount needs `adopt`",
                  sizeof told.cure);
    if (fault || !keeping->delivered.list)
        end_change(keeping, fault ? &told : NULL);
}

static void on_delivered(struct waiter *waiter, const struct fault *fault) {
    struct keeping *keeping = CONTAINER_OF(waiter, struct keeping, delivered);
    if (fault || !keeping->recorded.list)
        end_change(keeping, fault);
}

bool session_can_keep(const struct session *session, struct fault *fault) {
    struct job_status job = channel_job_status(session->job);
    if (session->keeping.is_kept)
        return true;
    if (!channel_is_usable(session->sandbox, fault))
        return false;
    if (session->state == SESSION_UNSTARTED)
        return true;
    if (session->state != SESSION_RUNNING || !session->job)
        return fault_set(fault, EPIPE, "start it again", "it has ended");
    if (!job.is_on_channel)
        return fault_set(fault, ENOTSUP, "write keep first, and start it again",
                         "this needs the channel, but it was started on the plain path");
    return job.is_whole ||
           fault_set(fault, EFBIG, "write keep before cmd",
                     "it has printed so much that the guest no longer has all of it");
}

void session_keep(struct session *session, bool is_kept, struct waiter *waiter) {
    struct keeping *keeping = &session->keeping;
    struct fault fault;
    bool is_running = session->state == SESSION_RUNNING && session->job;
    session_trace(session, "event=%s", is_kept ? "keep" : "unkeep");
    if (keeping->attachment == GIVEN_UP) {
        waiter->wake(waiter, session->reason);
    } else if (is_kept && !session_can_keep(session, &fault)) {
        waiter->wake(waiter, &fault);
    } else if (is_running && (is_kept || keeping->is_kept)) {
        keeping->is_kept = is_kept;
        waiter_leave(&keeping->recorded);
        waiter_leave(&keeping->delivered);
        keeping->recorded.wake = on_recorded;
        keeping->delivered.wake = on_delivered;
        waitlist_add(&keeping->changed, waiter);
        channel_job_keep(session->job, is_kept, &keeping->delivered);
        kept_record_save(record_of(session, false), is_kept ? KEPT_STARTED : KEPT_ABSENT,
                         &keeping->recorded);
    } else {
        if (!is_kept && session_has_ended(session))
            session_discard(session);
        keeping->is_kept = is_kept;
        waiter->wake(waiter, NULL);
    }
}

void keeping_note_state(struct session *session) {
    struct keeping *keeping = &session->keeping;
    if (keeping->is_kept && session_is_under_way(session) && keeping->attachment == ATTACHED)
        kept_record_save(record_of(session, false),
                         session->state == SESSION_STARTING ? KEPT_STARTING : KEPT_STARTED, NULL);
    if (session_has_ended(session) && keeping->attachment == DETACHED)
        waitlist_wake(&keeping->attached, session->reason);
    else if (session_has_ended(session))
        session_end_attaching(session, NULL);
}

void session_restore(struct session *session, const struct kept_work *work) {
    struct keeping *keeping = &session->keeping;
    session->id = work->id;
    keeping->is_kept = true;
    keeping->may_start_until = work->may_start_until;
    kept_record_save(record_of(session, work->is_recorded), KEPT_STARTED, NULL);
    struct guest_start start = session_guest_start(session);
    if (!session->job)
        session->job = channel_recall(&start, session->kind->is_terminal);
    set_attachment(session, DETACHED, NULL);
}

bool session_is_detached(const struct session *session) {
    return session->keeping.attachment == DETACHED || session->keeping.attachment == ATTACHING;
}

bool session_needs_attaching(const struct session *session) {
    return session_is_detached(session) || session->keeping.attachment == CATCHING_UP;
}

void session_end_attaching(struct session *session, const struct fault *fault) {
    if (session_needs_attaching(session))
        set_attachment(session, fault ? DETACHED : ATTACHED, fault);
    waitlist_wake(&session->keeping.attached, fault);
}

static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct session *session = CONTAINER_OF(pass, struct session, pass);
    struct fault refusal;
    if (fault)
        session_end_attaching(session, fault);
    else if (!account_is_open(session->sandbox->account, &refusal))
        session_end_attaching(session, &refusal);
    else
        channel_job_attach(session->job, session->keeping.may_start_until);
}

void session_attach(struct session *session, struct waiter *waiter) {
    struct fault fault;
    if (!session_needs_attaching(session)) {
        waiter->wake(waiter, NULL);
    } else if (session->keeping.attachment != DETACHED) {
        waitlist_add(&session->keeping.attached, waiter);
    } else if (!channel_is_usable(session->sandbox, &fault)) {
        waiter->wake(waiter, &fault);
    } else {
        waitlist_add(&session->keeping.attached, waiter);
        set_attachment(session, ATTACHING, NULL);
        session->pass = (struct gate_pass){session->sandbox, MUST_NOT_WAKE, .reserved = true,
                                           .done = on_gate_passed};
        gate_enter(&session->pass);
    }
}

/* Detached work counts as running from when there is news of it, even if that is its end. */
static void run_again(struct session *session) {
    set_attachment(session, CATCHING_UP, NULL);
    session_set_state(session, SESSION_RUNNING, NULL);
}

void session_take_description(struct session *session,
                              const struct guest_description *description) {
    run_again(session);
    session->keeping.may_start_until = 0;
    if (!session->started_at)
        session->started_at = (g_get_real_time() / 1000 - description->age_ms) / 1000;
}

bool keeping_take_end(struct session *session, const struct guest_end *end) {
    struct keeping *keeping = &session->keeping;
    if (keeping->attachment == ATTACHING && end->fate == FATE_DETACHED) {
        session_end_attaching(session, end->fault);
        return false;
    }
    if (session_is_detached(session))
        run_again(session);
    if (end->fate == FATE_DETACHED || end->fate == FATE_TAKEN)
        set_attachment(session, end->fate == FATE_TAKEN ? GIVEN_UP : DETACHED, end->fault);
    else if (!keeping->is_kept || (end->fault && !end->exit.known && end->fate != FATE_DAMAGED))
        session_discard(session);
    return true;
}

void keeping_discard(struct session *session) {
    struct keeping *keeping = &session->keeping;
    struct fault fault;
    fault_set(&fault, EPIPE, "look at its status", "it has ended");
    end_change(keeping, &fault);
    if (keeping->attachment == GIVEN_UP && session->job) {
        channel_job_let_go(session->job);
        session->job = NULL;
    } else if (keeping->record && keeping->attachment != GIVEN_UP) {
        kept_record_save(keeping->record, KEPT_ABSENT, NULL);
    }
    kept_record_release(g_steal_pointer(&keeping->record));
    keeping->is_kept = false;
    /* Those who wait for an attach hear of it when the session ends. */
    if (session_is_detached(session))
        run_again(session);
}

void keeping_finish(struct session *session) {
    if (timer_is_running(&session->keeping.delivery_poll))
        account_release(session->sandbox->account);
    timer_stop(&session->keeping.delivery_poll);
}

void session_write(struct session *session, const void *bytes, size_t size) {
    session->keeping.has_unconfirmed_input |= size > 0;
    session->job->ops->write(session->job, bytes, size);
}

void session_note_sent(struct session *session) {
    const struct guest_job *job = session->job;
    session->keeping.progressed_at = clock_ms();
    if (channel_job_status(job).is_on_channel && channel_job_status(job).is_settled)
        session->keeping.has_unconfirmed_input = false;
}

bool session_drop_input(struct session *session) {
    bool was_unconfirmed = session->keeping.has_unconfirmed_input;
    session->keeping.has_unconfirmed_input = false;
    return was_unconfirmed;
}

/* Whether the guest has its start, and all of its input. */
static bool is_delivered(const struct session *session) {
    const struct guest_job *job = session->job;
    if (session->state == SESSION_STARTING)
        return false;
    return session->state != SESSION_RUNNING || !job ||
           (!session->keeping.has_unsent_input && channel_job_status(job).is_settled);
}

static void give_up_once_delivered(void *context) {
    struct session *session = context;
    struct account *account = session->sandbox->account;
    struct waiter *removal = session->keeping.removal;
    bool is_stalled =
        session->state == SESSION_RUNNING && clock_ms() - session->keeping.progressed_at >=
                                                 STALLED_TIMEOUTS * account->settings.timeout_ms;
    if (account->state == ACCOUNT_CLOSING && !is_delivered(session) && !is_stalled) {
        timer_start(&session->keeping.delivery_poll, DELIVERY_POLL_MS, give_up_once_delivered,
                    session);
        return;
    }
    struct fault note;
    fault_set(&note, 0, "mount again", "%s",
              is_delivered(session)
                  ? "it is kept, and the mount has ended"
                  : "it is kept, but the mount has ended before the guest had its "
                    "start or all of its input");
    if (session->keeping.is_kept && !is_delivered(session)) /* nobody can read `errors` any more */
        g_warning("%s/%s: %s", session->sandbox->facts->id, session->path, note.cause);
    if (session->keeping.is_kept && session_is_under_way(session))
        session->kind->events.ended(session, &(struct guest_end){&note, .fate = FATE_TAKEN});
    if (session->keeping.is_kept) {
        set_attachment(session, GIVEN_UP, NULL);
        waitlist_wake(&session->keeping.attached,
                      &(struct fault){ESHUTDOWN, "the mount is ending", "mount again", ""});
    }
    account_release(account);
    removal->wake(removal, NULL);
}

void session_let_go(struct session *session, struct waiter *removal) {
    if (!session->keeping.is_kept || session->sandbox->phase == SANDBOX_GONE) {
        removal->wake(removal, NULL);
        return;
    }
    session->keeping.removal = removal;
    session->keeping.progressed_at = clock_ms();
    account_hold(session->sandbox->account);
    give_up_once_delivered(session);
}
