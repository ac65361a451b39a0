#include "verb.h"

#include "miosafs/base/trace.h"

#include <assert.h>

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 2000
/* Enough to keep verbs in order, without one that is stuck holding up the next. */
#define FOLLOW_MS 3000

/* An account's part. */
struct lifecycle {
    struct account *account;
    GQueue verbs;
    unsigned last_serial;
};

/* The latest first, so that ending it starts no follower. */
static struct lifecycle_verb *find_to_end(struct lifecycle *lifecycle) {
    for (guint i = lifecycle->verbs.length; i > 0; i--) {
        struct lifecycle_verb *verb = g_queue_peek_nth(&lifecycle->verbs, i - 1);
        if (!verb->holds_account || lifecycle->account->state == ACCOUNT_STOPPED)
            return verb;
    }
    return NULL;
}

static void on_closing(void *part) {
    struct lifecycle *lifecycle = part;
    struct fault fault;
    account_is_open(lifecycle->account, &fault);
    for (struct lifecycle_verb *verb; (verb = find_to_end(lifecycle));)
        verb_end(verb, &fault);
}

static struct lifecycle *lifecycle_of(struct account *account) {
    struct lifecycle *lifecycle =
        account_get_part(account, "lifecycle", sizeof *lifecycle, on_closing);
    lifecycle->account = account;
    return lifecycle;
}

GQueue *verbs_of(struct account *account) {
    return &lifecycle_of(account)->verbs;
}

static void set_state(struct lifecycle_verb *verb, enum verb_state state,
                      const struct fault *fault) {
    static const char *const names[] = {
        [VERB_QUEUED] = "queued", [VERB_PREPARING] = "preparing", [VERB_BLOCKED] = "blocked",
        [VERB_SENT] = "sent",     [VERB_VERIFYING] = "verifying", [VERB_CHANGING] = "changing",
        [VERB_ENDED] = "ended",
    };
    assert(verb->state != VERB_ENDED);
    assert(verb->state < VERB_SENT || state >= VERB_SENT);
    verb->state = state;
    trace("verb sandbox=%s id=%u op=%s state=%s error=%s", verb->id ? verb->id : "-", verb->serial,
          verb->op, names[state], trace_errno(fault ? fault->code : 0));
}

void verb_enter(struct lifecycle_verb *verb, enum verb_state state) {
    assert(state != VERB_QUEUED && state != VERB_ENDED);
    if (state != verb->state)
        set_state(verb, state, state == VERB_VERIFYING ? &verb->refusal : NULL);
}

static void destroy(struct lifecycle_verb *verb) {
    sandbox_unref(verb->sandbox);
    sandbox_unref(verb->create.source);
    g_string_chunk_free(verb->strings);
    g_free(verb);
}

static void report_late(const struct lifecycle_verb *verb, const struct fault *fault) {
    struct sandbox *sandbox = verb->sandbox ? verb->sandbox : verb->create.source;
    if (sandbox) {
        sandbox_report_late(sandbox, "ctl", fault);
    } else {
        account_report(verb->account, ".miosa/ctl", fault);
        error_log_mark_late(&verb->account->errors);
    }
}

void verb_end(struct lifecycle_verb *verb, const struct fault *fault) {
    struct fault copy = fault ? *fault : (struct fault){0}, *outcome = fault ? &copy : NULL;
    g_queue_unlink(verbs_of(verb->account), &verb->link);
    timer_stop(&verb->deadline);
    timer_stop(&verb->pause);
    waiter_leave(&verb->waiter);
    verb->type->finish(verb, outcome);
    set_state(verb, VERB_ENDED, outcome);
    if (outcome && waitlist_is_empty(&verb->done))
        report_late(verb, outcome);
    waitlist_wake(&verb->done, outcome);
    waitlist_wake(&verb->followers, NULL);
    if (verb->holds_account)
        account_release(verb->account);
    if (verb->call)
        api_call_withdraw(verb->call);
    else
        destroy(verb);
}

static void on_deadline(void *context) {
    struct lifecycle_verb *verb = context;
    struct fault fault;
    bool has_failed = verb->type->explain_timeout(verb, &fault);
    if (has_failed)
        api_call_cancel(verb->call);
    verb_end(verb, has_failed ? &fault : NULL);
}

static void on_deserted(struct waitlist *done) {
    struct lifecycle_verb *verb = CONTAINER_OF(done, struct lifecycle_verb, done);
    if (verb->state < VERB_SENT)
        verb_end(verb, NULL);
}

static void on_woken(struct waiter *waiter, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(waiter, struct lifecycle_verb, waiter);
    verb->woken(verb, fault);
}

struct lifecycle_verb *verb_create(const struct verb_type *type, const char *op,
                                   struct account *account, struct sandbox *sandbox,
                                   struct waiter *waiter) {
    struct lifecycle_verb *verb = g_new(struct lifecycle_verb, 1);
    *verb = (struct lifecycle_verb){type,
                                    op,
                                    account,
                                    account->api,
                                    .serial = ++lifecycle_of(account)->last_serial,
                                    .strings = g_string_chunk_new(256),
                                    .done.deserted = on_deserted,
                                    .waiter.wake = on_woken,
                                    .link.data = verb};
    if (sandbox)
        verb_set_sandbox(verb, sandbox);
    g_queue_push_tail_link(verbs_of(account), &verb->link);
    waitlist_add(&verb->done, waiter);
    timer_start(&verb->deadline, account->settings.lifecycle_timeout_ms, on_deadline, verb);
    set_state(verb, VERB_QUEUED, NULL);
    return verb;
}

void verb_set_sandbox(struct lifecycle_verb *verb, struct sandbox *sandbox) {
    assert(!verb->sandbox);
    verb->sandbox = sandbox_ref(sandbox);
    verb->id = verb_copy_text(verb, sandbox->facts->id);
}

const char *verb_copy_text(struct lifecycle_verb *verb, const char *text) {
    return text ? g_string_chunk_insert(verb->strings, text) : NULL;
}

bool verb_may_join(const struct lifecycle_verb *verb, const char *identity) {
    return waitlist_is_empty(&verb->done) && g_str_equal(verb->identity, identity);
}

void verb_hold_account(struct lifecycle_verb *verb) {
    assert(!verb->holds_account);
    verb->holds_account = true;
    account_hold(verb->account);
}

static void begin_now(void *context) {
    struct lifecycle_verb *verb = context;
    waiter_leave(&verb->waiter);
    timer_stop(&verb->pause);
    verb_enter(verb, VERB_PREPARING);
    verb->next(verb);
}

static void on_earlier_ended(struct lifecycle_verb *verb,
                             const struct fault *unused G_GNUC_UNUSED) {
    begin_now(verb);
}

void verb_start(struct lifecycle_verb *verb, struct lifecycle_verb *earlier, verb_step_fn *begin) {
    verb->next = begin;
    if (!earlier) {
        begin_now(verb);
        return;
    }
    waitlist_add(&earlier->followers, verb_await(verb, on_earlier_ended));
    timer_start(&verb->pause, FOLLOW_MS, begin_now, verb);
}

static void on_returned(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    if (verb->outdates_facts)
        sandbox_distrust_facts(verb->sandbox);
    verb->outdates_facts = false;
    verb->call = NULL;
    if (verb->state == VERB_ENDED)
        destroy(verb);
    else
        verb->answered(verb, result);
}

struct api_terms *verb_call(struct lifecycle_verb *verb, verb_answer_fn *answered) {
    assert(!verb->call && verb->state != VERB_QUEUED && verb->state != VERB_ENDED);
    verb->answered = answered;
    verb->asked = ++verb->account->ticks;
    verb->terms = (struct api_terms){on_returned, verb, .reserved = true, .waits_for_budget = true};
    return &verb->terms;
}

static bool on_sending(void *context, struct fault *fault G_GNUC_UNUSED) {
    struct lifecycle_verb *verb = context;
    if (verb->state < VERB_SENT)
        verb_enter(verb, VERB_SENT);
    return true;
}

struct api_terms *verb_request(struct lifecycle_verb *verb, verb_answer_fn *answered) {
    struct api_terms *terms = verb_call(verb, answered);
    terms->timeout_ms = verb->account->settings.lifecycle_timeout_ms;
    terms->may_send = on_sending;
    return terms;
}

struct waiter *verb_await(struct lifecycle_verb *verb, verb_wake_fn *woken) {
    verb->woken = woken;
    return &verb->waiter;
}

static void on_paused(void *context) {
    struct lifecycle_verb *verb = context;
    verb->next(verb);
}

void verb_delay(struct lifecycle_verb *verb, int64_t delay_ms, verb_step_fn *next) {
    verb->next = next;
    timer_start(&verb->pause, delay_ms, on_paused, verb);
}

void verb_back_off(struct lifecycle_verb *verb, verb_step_fn *next) {
    verb_delay(verb, MIN(FIRST_POLL_MS << MIN(verb->polls, 8), LONGEST_POLL_MS), next);
    verb->polls++;
}
