#include "miosafs/core/session/cleanup.h"

#include "miosafs/api/decode.h"
#include "miosafs/base/text.h"
#include "miosafs/base/trace.h"
#include "miosafs/core/guest/guest.h"
#include "miosafs/core/session/records.h"

#include <assert.h>
#include <errno.h>

#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 60000
/* An attempt during a known outage sends nothing, so it can be frequent. */
#define OUTAGE_RETRY_MS 500
#define ATTEMPTS_WHILE_CLOSING 3
#define RECHECKS_MAX 3
#define SPARE_RETRY_MS 1000

/* An account's part. */
struct cleanup {
    struct account *account;
    struct records *records;
    GQueue backlog;
    struct waiter account_changed;
};

enum cleanup_state {
    CLEANUP_IN_USE,   /* its owner still has it */
    CLEANUP_REMOVING, /* an attempt is under way */
    CLEANUP_WAITING,  /* for `retry`; or for nothing, once the closing mount has given up */
    CLEANUP_ASLEEP,   /* its sandbox is, so it waits to be roused */
    CLEANUP_GONE,
    CLEANUP_LEFT, /* to the next mount */
};

/*
 * Invariants: it is in the backlog from its release to its end. It has one attempt at a time, which
 * holds the account. Its record stays on disk unless it is gone.
 */
struct tracked {
    struct remote remote;
    struct cleanup *cleanup;
    struct record_file *record;
    unsigned serial; /* for the trace, which must not have a terminal's session id */

    GList link;
    enum cleanup_state state;
    struct gate_pass pass;
    struct waiter roused; /* by a change of phase, or by `remote.sooner` */
    struct timer retry;
    int failures, closing_failures, rechecks;
    struct waitlist first_outcome;
};

static const char *directory_of(const struct tracked *tracked) {
    return tracked->remote.kind == REMOTE_TERMINAL ? "pty" : "exec";
}

static void set_state(struct tracked *tracked, enum cleanup_state state, const struct fault *why) {
    static const char *const names[] = {"in_use", "removing", "waiting", "asleep", "gone", "left"};
    const struct remote *remote = &tracked->remote;
    tracked->state = state;
    trace("cleanup sandbox=%s remote=%u kind=%s job=%s state=%s error=%s",
          remote->sandbox->facts->id, tracked->serial, record_kind_names[remote->kind],
          remote->kind == REMOTE_JOBS ? remote->id : "-", names[state],
          trace_errno(why ? why->code : 0));
}

static void destroy(struct tracked *tracked, bool is_gone) {
    if (tracked->state < CLEANUP_GONE)
        set_state(tracked, is_gone ? CLEANUP_GONE : CLEANUP_LEFT, NULL);
    record_file_release(tracked->record, is_gone);
    sandbox_unref(tracked->remote.sandbox);
    g_free(tracked->remote.id);
    g_free(tracked);
}

static void end_attempt(struct tracked *tracked, enum cleanup_state state,
                        const struct fault *fault) {
    assert(tracked->state == CLEANUP_REMOVING);
    set_state(tracked, state, fault);
    account_release(tracked->cleanup->account);
    waitlist_wake(&tracked->first_outcome, fault);
}

static void finish(struct tracked *tracked, bool is_gone) {
    g_queue_unlink(&tracked->cleanup->backlog, &tracked->link);
    tracked->cleanup->account->pending_cleanups -= !tracked->remote.was_stopped;
    end_attempt(tracked, is_gone ? CLEANUP_GONE : CLEANUP_LEFT, NULL);
    destroy(tracked, is_gone);
}

static void attempt(void *context);

static void on_roused(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct tracked *tracked = CONTAINER_OF(waiter, struct tracked, roused);
    if (tracked->cleanup->account->state != ACCOUNT_STOPPED)
        timer_start(&tracked->retry, 0, attempt, tracked);
}

static void on_closing_turn(void *context) {
    struct account *account = ((struct tracked *)context)->cleanup->account;
    attempt(context);
    account_release(account);
}

static void retry_while_closing(struct tracked *tracked, int64_t delay_ms) {
    account_hold(tracked->cleanup->account);
    timer_start(&tracked->retry, delay_ms, on_closing_turn, tracked);
}

static void fail(struct tracked *tracked, const struct fault *fault) {
    static const char *const cures[] = {
        [REMOTE_TERMINAL] = "deleting the terminal will be retried",
        [REMOTE_COMMAND] = "killing the command will be retried",
        [REMOTE_JOBS] = "ending what is left in the guest will be retried",
    };
    struct account *account = tracked->cleanup->account;
    if (tracked->failures == 0) {
        struct fault line = *fault;
        g_strlcpy(line.cure, cures[tracked->remote.kind], sizeof line.cure);
        sandbox_report(tracked->remote.sandbox, directory_of(tracked), &line);
    }
    int64_t delay_ms = MIN(FIRST_RETRY_MS << MIN(tracked->failures, 10), LONGEST_RETRY_MS);
    bool in_outage = api_status(account->api).outage != NULL;
    tracked->failures = in_outage ? 1 : tracked->failures + 1;
    if (account->state == ACCOUNT_OPEN)
        timer_start(&tracked->retry, in_outage ? OUTAGE_RETRY_MS : delay_ms, attempt, tracked);
    else if (account->state == ACCOUNT_CLOSING &&
             ++tracked->closing_failures < ATTEMPTS_WHILE_CLOSING)
        retry_while_closing(tracked, FIRST_RETRY_MS);
    end_attempt(tracked, CLEANUP_WAITING, fault);
}

static void on_answered(void *context, struct api_result *result) {
    struct tracked *tracked = context;
    struct fault fault = result->fault ? *result->fault : (struct fault){0};
    if (!result->fault && (result->exit.timed_out || result->exit.code != 0))
        fault_set(&fault, EIO, "", "the kill failed in the guest");
    if (fault.code == 0 || fault.code == ENOENT || fault.code == ENOTSUP) {
        finish(tracked, fault.code != ENOTSUP);
    } else if (fault.code == ESTALE && ++tracked->rechecks <= RECHECKS_MAX) {
        gate_enter(&tracked->pass);
    } else {
        gate_reenter(&tracked->pass, &fault);
        fault.code = fault.code == ESTALE ? EBUSY : fault.code;
        fail(tracked, &fault);
    }
}

static bool may_send(void *context, struct fault *fault) {
    const struct tracked *tracked = context;
    return tracked->remote.kind == REMOTE_TERMINAL || gate_is_still_open(&tracked->pass, fault);
}

static void send_request(struct tracked *tracked) {
    struct api_terms terms = {on_answered, tracked, .reserved = true, .waits_for_budget = true,
                              .may_send = may_send};
    guest_remove(&tracked->remote, &terms);
}

/* A sleeping sandbox keeps processes or files, but waking it only for them would cost money. */
static void on_gate_passed(struct gate_pass *pass, const struct fault *fault) {
    struct tracked *tracked = CONTAINER_OF(pass, struct tracked, pass);
    enum sandbox_phase phase = pass->sandbox->phase;
    bool has_files = phase == SANDBOX_STOPPED && tracked->remote.kind != REMOTE_TERMINAL &&
                     sandbox_is_persistent(pass->sandbox);
    if (!fault) {
        send_request(tracked);
    } else if (!pass->is_shut || phase == SANDBOX_RUNNING) { /* the mount's own pause may fail */
        fail(tracked, fault);
    } else if (phase == SANDBOX_PAUSED || phase == SANDBOX_CHANGING || has_files) {
        if (has_files && !tracked->remote.was_stopped) /* nothing runs, so it is not pending */
            tracked->cleanup->account->pending_cleanups--;
        tracked->remote.was_stopped |= has_files;
        waitlist_add(&pass->sandbox->phase_changed, &tracked->roused);
        end_attempt(tracked, CLEANUP_ASLEEP, NULL);
    } else {
        finish(tracked, true);
    }
}

static void attempt(void *context) {
    struct tracked *tracked = context;
    const struct account *account = tracked->cleanup->account;
    waiter_leave(&tracked->roused);
    if (tracked->remote.can_wait && account->state == ACCOUNT_OPEN &&
        !api_status(account->api).has_spare) {
        if (tracked->state != CLEANUP_WAITING)
            set_state(tracked, CLEANUP_WAITING, NULL);
        timer_start(&tracked->retry, SPARE_RETRY_MS, attempt, tracked);
        return;
    }
    assert(tracked->state != CLEANUP_REMOVING);
    set_state(tracked, CLEANUP_REMOVING, NULL);
    tracked->rechecks = 0;
    account_hold(tracked->cleanup->account);
    /* Deleting a terminal wakes nothing, so its state matters only once that has been refused. */
    bool was_refused = tracked->failures > 1 && tracked->remote.sandbox->phase != SANDBOX_RUNNING;
    if (tracked->remote.kind == REMOTE_TERMINAL && !was_refused)
        send_request(tracked);
    else
        gate_enter(&tracked->pass);
}

static void on_released(struct remote *remote, bool is_gone, struct waiter *waiter) {
    struct tracked *tracked = CONTAINER_OF(remote, struct tracked, remote);
    assert(tracked->state == CLEANUP_IN_USE);
    if (is_gone) {
        destroy(tracked, true);
        return;
    }
    if (waiter)
        waitlist_add(&tracked->first_outcome, waiter);
    g_queue_push_tail_link(&tracked->cleanup->backlog, &tracked->link);
    tracked->cleanup->account->pending_cleanups++;
    if (!remote->sooner) {
        attempt(tracked);
        return;
    }
    set_state(tracked, CLEANUP_WAITING, NULL);
    waitlist_add(remote->sooner, &tracked->roused);
    timer_start(&tracked->retry, remote->delay_ms, attempt, tracked);
}

/* As the mount ends, what is waiting is tried once more, now. */
static void on_account_changed(struct waiter *waiter, const struct fault *unused G_GNUC_UNUSED) {
    struct cleanup *cleanup = CONTAINER_OF(waiter, struct cleanup, account_changed);
    waitlist_add(&cleanup->account->state_changed, waiter);
    for (GList *link = cleanup->backlog.head; link; link = link->next) {
        struct tracked *tracked = link->data;
        if (cleanup->account->state == ACCOUNT_STOPPED) {
            timer_stop(&tracked->retry);
        } else if (tracked->state != CLEANUP_REMOVING && tracked->closing_failures == 0) {
            waiter_leave(&tracked->roused);
            retry_while_closing(tracked, 0);
        }
    }
}

static void *create_cleanup(void *owner) {
    struct account *account = owner;
    struct cleanup *cleanup = g_new(struct cleanup, 1);
    *cleanup = (struct cleanup){account, records_create(account->settings.state_dir),
                                .account_changed.wake = on_account_changed};
    waitlist_add(&account->state_changed, &cleanup->account_changed);
    return cleanup;
}

static void destroy_cleanup(void *part) {
    g_autofree struct cleanup *cleanup = part;
    if (cleanup->account->pending_cleanups > 0)
        g_warning("%zu terminals or commands are left for the next mount to clean up",
                  cleanup->account->pending_cleanups);
    for (GList *link; (link = g_queue_pop_head_link(&cleanup->backlog));) {
        waiter_leave(&((struct tracked *)link->data)->roused);
        destroy(link->data, false);
    }
    waiter_leave(&cleanup->account_changed);
    records_destroy(cleanup->records);
}

static struct cleanup *cleanup_of(struct account *account) {
    static const struct part_kind kind = {"cleanup", create_cleanup, destroy_cleanup};
    return part_get(&account->parts, &kind, account);
}

struct remote *cleanup_track(struct sandbox *sandbox, unsigned kind, const char *id) {
    static unsigned last_serial;
    struct tracked *tracked = g_new(struct tracked, 1);
    *tracked = (struct tracked){
        .remote = {sandbox_ref(sandbox), kind, g_strdup(id), .released = on_released},
        .cleanup = cleanup_of(sandbox->account),
        .serial = ++last_serial,
        .link.data = tracked,
        .pass = {sandbox, MUST_NOT_WAKE, .reserved = true, .done = on_gate_passed},
        .roused.wake = on_roused,
    };
    tracked->record =
        record_file_create(tracked->cleanup->records, &tracked->remote, directory_of(tracked));
    set_state(tracked, CLEANUP_IN_USE, NULL);
    return &tracked->remote;
}

static bool claim(void *context, const struct record *entry) {
    struct sandbox *sandbox = account_find_id(context, entry->sandbox_id);
    /* A damaged record must not put text into a shell command, or name another route. */
    bool is_sound = entry->kind == REMOTE_JOBS      ? text_to_id(entry->id, &(uint64_t){0})
                    : entry->kind == REMOTE_COMMAND ? is_plain_id(entry->id)
                                                    : is_session_id(entry->id);
    if (sandbox && is_sound)
        remote_clean_up(cleanup_track(sandbox, entry->kind, entry->id), NULL);
    return sandbox != NULL;
}

void cleanup_recover(struct account *account) {
    records_recover(cleanup_of(account)->records, claim, account);
}
