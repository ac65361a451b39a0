#include "miosafs/core/reaper.h"

#include "miosafs/api/decode.h"
#include "miosafs/core/wrapper.h"

#include <errno.h>
#include <unistd.h>

#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 60000
/* A try during a known outage sends nothing, so it can be frequent. */
#define OUTAGE_RETRY_MS 500
#define TRIES_WHILE_CLOSING 3
#define RECHECKS_MAX 3
#define KILL_TIMEOUT_S 10

struct reaper {
    struct account *account;
    struct ledger *ledger;
    GQueue backlog;
    bool stopped;
};

struct remote {
    struct sandbox *sandbox;
    enum remote_kind kind;
    char *id;
    char *record; /* its path in the ledger, or NULL */

    GList link;
    bool trying; /* else it waits for `retry` or for `step` on a change of phase, or is given up */
    struct waiter step;
    struct timer retry;
    int failures, closing_failures, rechecks;
    struct waitlist first_outcome;
};

static const char *directory_of(const struct remote *remote) {
    return remote->kind == REMOTE_TERMINAL ? "pty" : "exec";
}

struct remote *remote_track(struct sandbox *sandbox, enum remote_kind kind, const char *id) {
    struct remote *remote = g_new0(struct remote, 1);
    remote->sandbox = sandbox_ref(sandbox);
    remote->kind = kind;
    remote->id = g_strdup(id);
    remote->link.data = remote;
    struct fault fault;
    remote->record = ledger_add(sandbox->account->reaper->ledger,
                                &(struct ledger_entry){kind, sandbox->facts->id, id}, &fault);
    if (!remote->record)
        sandbox_report(sandbox, directory_of(remote), &fault);
    return remote;
}

static void destroy(struct remote *remote) {
    sandbox_unref(remote->sandbox);
    g_free(remote->record);
    g_free(remote->id);
    g_free(remote);
}

void remote_forget(struct remote *remote) {
    if (!remote)
        return;
    if (remote->record)
        unlink(remote->record);
    destroy(remote);
}

static void end_try(struct remote *remote, const struct fault *fault) {
    remote->trying = false;
    account_release(remote->sandbox->account);
    waitlist_wake(&remote->first_outcome, fault);
}

static void succeed(struct remote *remote) {
    g_queue_unlink(&remote->sandbox->account->reaper->backlog, &remote->link);
    end_try(remote, NULL);
    remote_forget(remote);
}

static void try_now(void *context);
static void check_state(struct remote *remote);

static void on_phase_changed(struct waiter *step, const struct fault *unused) {
    (void)unused;
    struct remote *remote = CONTAINER_OF(step, struct remote, step);
    if (!remote->sandbox->account->reaper->stopped)
        timer_start(&remote->retry, 0, try_now, remote);
}

/* A paused sandbox keeps its processes, but waking it only to kill one would cost money. */
static void wait_for_resume(struct remote *remote) {
    remote->step.wake = on_phase_changed;
    waitlist_add(&remote->sandbox->phase_changed, &remote->step);
    end_try(remote, NULL);
}

static void retry_while_closing(void *context) {
    struct remote *remote = context;
    struct account *account = remote->sandbox->account;
    try_now(remote);
    account_release(account);
}

static void fail(struct remote *remote, const struct fault *fault) {
    struct account *account = remote->sandbox->account;
    if (remote->failures == 0) {
        struct fault line = *fault;
        g_strlcpy(line.cure,
                  remote->kind == REMOTE_TERMINAL ? "deleting the terminal will be retried"
                                                  : "killing the command will be retried",
                  sizeof line.cure);
        sandbox_report(remote->sandbox, directory_of(remote), &line);
    }
    int64_t delay_ms = MIN(FIRST_RETRY_MS << MIN(remote->failures, 10), LONGEST_RETRY_MS);
    bool in_outage = api_status(account->api).outage != NULL;
    remote->failures = in_outage ? 1 : remote->failures + 1;
    if (!account->closing) {
        timer_start(&remote->retry, in_outage ? OUTAGE_RETRY_MS : delay_ms, try_now, remote);
    } else if (!account->reaper->stopped && ++remote->closing_failures < TRIES_WHILE_CLOSING) {
        account_hold(account);
        timer_start(&remote->retry, FIRST_RETRY_MS, retry_while_closing, remote);
    }
    end_try(remote, fault);
}

static void on_answered(void *context, struct api_result *result) {
    struct remote *remote = context;
    const struct fault *fault = result->fault;
    struct fault kill_failed;
    if (!fault && (result->exit.timed_out || result->exit.code != 0)) {
        fault_set(&kill_failed, EIO, "", "the kill failed in the guest");
        fault = &kill_failed;
    }
    if (!fault || fault->code == ENOENT) {
        succeed(remote);
        return;
    }
    /* It queued for so long that the sandbox may have fallen asleep, and an exec would wake it. */
    if (fault->code == ESTALE && ++remote->rechecks <= RECHECKS_MAX) {
        check_state(remote);
        return;
    }
    if (fault->code == ESTALE) {
        fault_set(&kill_failed, EBUSY, "try again in a minute", "%s", fault->cause);
        fault = &kill_failed;
    }
    if (fault->code == EHOSTDOWN)
        sandbox_distrust_facts(remote->sandbox);
    fail(remote, fault);
}

static bool may_kill(void *context, struct fault *fault) {
    const struct sandbox *sandbox = ((struct remote *)context)->sandbox;
    return sandbox_is_running(sandbox, fault) &&
           (clock_ms() - sandbox->facts_at < SEEN_RUNNING_MS ||
            fault_set(fault, ESTALE, "", "the rate limit held the kill back"));
}

static void send_request(struct remote *remote) {
    const struct sandbox *sandbox = remote->sandbox;
    struct api_terms terms = {
        .done = on_answered,
        .context = remote,
        .reserved = true,
        .patient = true,
    };
    if (remote->kind == REMOTE_TERMINAL) {
        api_delete_terminal(sandbox->account->api, sandbox->facts->id, remote->id, &terms);
        return;
    }
    g_autofree char *script = wrapper_kill_script(remote->id);
    terms.may_send = may_kill;
    api_exec(sandbox->account->api, sandbox->facts->id, &(struct api_exec){script, KILL_TIMEOUT_S},
             &terms);
}

static void on_state_known(struct waiter *step, const struct fault *fault) {
    struct remote *remote = CONTAINER_OF(step, struct remote, step);
    enum sandbox_phase phase = remote->sandbox->phase;
    if (fault)
        fail(remote, fault);
    else if (phase == SANDBOX_RUNNING)
        send_request(remote);
    else if (phase == SANDBOX_PAUSED || phase == SANDBOX_CHANGING)
        wait_for_resume(remote);
    else
        succeed(remote); /* its processes are gone */
}

static void check_state(struct remote *remote) {
    remote->step.wake = on_state_known;
    sandbox_refresh(remote->sandbox, SEEN_RUNNING_REFRESH_MS, true, &remote->step);
}

static void try_now(void *context) {
    struct remote *remote = context;
    struct sandbox *sandbox = remote->sandbox;
    remote->trying = true;
    account_hold(sandbox->account);
    remote->rechecks = 0;
    /* Deleting a terminal wakes nothing, so its state matters only once that has been refused. */
    bool was_refused = remote->failures > 1 && sandbox->phase != SANDBOX_RUNNING;
    if (remote->kind == REMOTE_TERMINAL && !was_refused)
        send_request(remote);
    else
        check_state(remote);
}

void remote_reap(struct remote *remote, struct waiter *waiter) {
    if (!remote)
        return;
    if (waiter)
        waitlist_add(&remote->first_outcome, waiter);
    g_queue_push_tail_link(&remote->sandbox->account->reaper->backlog, &remote->link);
    try_now(remote);
}

struct reaper *reaper_create(struct account *account) {
    struct reaper *reaper = g_new0(struct reaper, 1);
    reaper->account = account;
    reaper->ledger = ledger_create(account->settings.state_dir);
    return reaper;
}

static bool claim(void *context, const struct ledger_entry *entry) {
    struct sandbox *sandbox = account_find_id(context, entry->sandbox_id);
    /* A damaged record must not put text into a shell command, or name another route. */
    bool is_sound =
        entry->kind == REMOTE_COMMAND ? is_plain_id(entry->id) : is_session_id(entry->id);
    if (sandbox && is_sound)
        remote_reap(remote_track(sandbox, entry->kind, entry->id), NULL);
    return sandbox != NULL;
}

void reaper_recover(struct reaper *reaper) {
    ledger_recover(reaper->ledger, claim, reaper->account);
}

size_t reaper_backlog(const struct reaper *reaper) {
    return reaper->backlog.length;
}

void reaper_hurry(struct reaper *reaper) {
    for (GList *link = reaper->backlog.head; link; link = link->next) {
        struct remote *remote = link->data;
        if (remote->trying || remote->closing_failures > 0)
            continue;
        waiter_leave(&remote->step);
        account_hold(reaper->account);
        timer_start(&remote->retry, 0, retry_while_closing, remote);
    }
}

void reaper_stop(struct reaper *reaper) {
    reaper->stopped = true;
    for (GList *link = reaper->backlog.head; link; link = link->next)
        timer_stop(&((struct remote *)link->data)->retry);
}

void reaper_destroy(struct reaper *reaper) {
    if (reaper->backlog.length > 0)
        g_warning("%u terminals or commands are left for the next mount to clean up",
                  reaper->backlog.length);
    for (GList *link; (link = g_queue_pop_head_link(&reaper->backlog));) {
        struct remote *remote = link->data;
        waiter_leave(&remote->step);
        destroy(remote);
    }
    ledger_destroy(reaper->ledger);
    g_free(reaper);
}
