#include "verb.h"

#include <errno.h>

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 2000
/* Enough to keep verbs in order, without one that is stuck holding up the next. */
#define FOLLOW_MS 3000
/* An accepted verb is sent once more if a call that crossed it has undone it. */
#define SENDS_MAX 2

/* Unmounting waits for these. */
static bool ends_bill(const struct lifecycle_verb *verb) {
    return puts_to_sleep(verb->change) || verb->change == API_DESTROY;
}

static void destroy(struct lifecycle_verb *verb) {
    sandbox_unref(verb->sandbox);
    sandbox_unref(verb->source);
    if (verb->strings)
        g_string_chunk_free(verb->strings);
    g_free(verb);
}

/* Many creates share one `errors`, and a failed one may have left something that is billed. */
static struct fault explain_create(const struct lifecycle_verb *verb, const struct fault *fault) {
    const char *cure = fault->cure;
    if (verb->sandbox && verb->sandbox->phase != SANDBOX_GONE)
        cure = g_hash_table_contains(verb->lifecycle->unsettled_creates, verb->request)
                   ? "the sandbox was made and is billed: the same line takes it up again"
                   : "the sandbox was made and is billed: use it or destroy it";
    else if (verb->may_exist)
        cure = "it may have been made: list the mount, or repeat the same line";
    struct fault explained;
    fault_set(&explained, fault->code, cure, "%s %s: %s",
              verb->blueprint.snapshot_id ? "restore"
              : verb->source              ? "fork"
                                          : "create",
              verb->blueprint.name, fault->cause);
    g_strlcpy(explained.request_id, fault->request_id, sizeof explained.request_id);
    return explained;
}

/* A copy may have the jobs of any mount, whatever else has become of its verb. */
static void end_copied_jobs(const struct lifecycle_verb *verb) {
    if (verb->source && verb->sandbox && verb->account->settings.end_copied_jobs)
        verb->account->settings.end_copied_jobs(verb->sandbox);
}

void verb_end(struct lifecycle_verb *verb, const struct fault *fault) {
    struct fault explained;
    if (fault && verb->request) {
        explained = explain_create(verb, fault);
        fault = &explained;
    }
    bool was_sent = verb->state >= VERB_SENT;
    if (verb->request && !was_sent && !verb->may_exist)
        g_hash_table_remove(verb->lifecycle->unsettled_creates, verb->request);
    verb->state = VERB_ENDED;
    g_queue_unlink(&verb->lifecycle->verbs, &verb->link);
    timer_stop(&verb->deadline);
    timer_stop(&verb->pause);
    waiter_leave(&verb->step);
    if (puts_to_sleep(verb->change) && verb->sends > 0)
        verb->sandbox->falling_asleep--;
    if (fault && was_sent && waitlist_is_empty(&verb->done)) {
        if (verb->sandbox || verb->source) {
            sandbox_report_late(verb->sandbox ? verb->sandbox : verb->source, "ctl", fault);
        } else {
            account_report(verb->account, ".miosa/ctl", fault);
            error_log_mark_late(&verb->account->errors);
        }
    }
    if (was_sent)
        end_copied_jobs(verb);
    waitlist_wake(&verb->done, fault);
    waitlist_wake(&verb->followers, NULL);
    if (ends_bill(verb))
        account_release(verb->account);
    if (verb->call)
        api_call_withdraw(verb->call);
    else
        destroy(verb);
}

bool verb_call_returned(struct lifecycle_verb *verb) {
    verb->call = NULL;
    if (verb->state != VERB_ENDED)
        return true;
    destroy(verb);
    return false;
}

static void on_deadline(void *context) {
    struct lifecycle_verb *verb = context;
    struct fault fault;
    if (verb->change == API_EXTEND && verb->state == VERB_ANSWERED) {
        verb_end(verb, NULL); /* only the look at the new timeout is missing */
        return;
    }
    verb->may_exist |= verb->state >= VERB_SENT;
    /* A poll that happens to be under way is not what took so long. */
    if (verb->call && verb->state != VERB_AWAITING_REST && verb->state != VERB_CHANGING)
        api_call_explain_delay(verb->call, &fault);
    else if (verb->refusal.code)
        fault = verb->refusal;
    else
        fault_set(&fault, ETIMEDOUT, "read its status, and try again", "the sandbox is still %s",
                  verb->sandbox ? sandbox_state(verb->sandbox) : "not made");
    api_call_cancel(verb->call);
    verb_end(verb, &fault);
}

static void on_deserted(struct waitlist *done) {
    struct lifecycle_verb *verb = CONTAINER_OF(done, struct lifecycle_verb, done);
    if (verb->state < VERB_SENT)
        verb_end(verb, NULL);
}

struct lifecycle_verb *verb_create(struct account *account, enum api_change change,
                                   struct waiter *waiter) {
    struct lifecycle_verb *verb = g_new0(struct lifecycle_verb, 1);
    verb->account = account;
    verb->lifecycle = lifecycle_of(account);
    verb->change = change;
    verb->sends_max = SENDS_MAX;
    if (ends_bill(verb))
        account_hold(account);
    verb->link.data = verb;
    verb->done.deserted = on_deserted;
    g_queue_push_tail_link(&verb->lifecycle->verbs, &verb->link);
    waitlist_add(&verb->done, waiter);
    timer_start(&verb->deadline, account->settings.lifecycle_timeout_ms, on_deadline, verb);
    return verb;
}

static bool note_verb_sent(void *context, struct fault *fault G_GNUC_UNUSED) {
    struct lifecycle_verb *verb = context;
    verb->state = MAX(verb->state, VERB_SENT);
    verb->asked = ++verb->account->ticks;
    return true;
}

struct api_terms verb_terms(struct lifecycle_verb *verb, void (*done)(void *, struct api_result *),
                            bool is_verb) {
    verb->asked = ++verb->account->ticks;
    return (struct api_terms){
        .done = done,
        .context = verb,
        .timeout_ms = is_verb ? verb->account->settings.lifecycle_timeout_ms : 0,
        .reserved = true,
        .waits_for_budget = true,
        .may_send = is_verb ? note_verb_sent : NULL,
    };
}

void verb_back_off(struct lifecycle_verb *verb, void (*next)(void *verb)) {
    int64_t delay_ms = MIN(FIRST_POLL_MS << MIN(verb->polls, 8), LONGEST_POLL_MS);
    verb->polls++;
    timer_start(&verb->pause, delay_ms, next, verb);
}

static void stop_following(void *context) {
    struct lifecycle_verb *verb = context;
    waiter_leave(&verb->step);
    verb->step.wake(&verb->step, NULL);
}

void verb_follow(struct lifecycle_verb *verb, struct lifecycle_verb *earlier) {
    waitlist_add(&earlier->followers, &verb->step);
    timer_start(&verb->pause, FOLLOW_MS, stop_following, verb);
}

/* The latest first, so that ending it starts no follower. */
static struct lifecycle_verb *find_dispensable(GQueue *verbs) {
    for (guint i = verbs->length; i > 0; i--) {
        if (!ends_bill(g_queue_peek_nth(verbs, i - 1)))
            return g_queue_peek_nth(verbs, i - 1);
    }
    return NULL;
}

static void on_closing(struct waiter *closing, const struct fault *unused G_GNUC_UNUSED) {
    struct lifecycle *lifecycle = CONTAINER_OF(closing, struct lifecycle, closing);
    struct fault fault;
    for (struct lifecycle_verb *verb; (verb = find_dispensable(&lifecycle->verbs));) {
        account_is_open(verb->account, &fault);
        verb_end(verb, &fault);
    }
}

static void *create_lifecycle(void *account) {
    struct lifecycle *lifecycle = g_new0(struct lifecycle, 1);
    lifecycle->unsettled_creates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    lifecycle->closing.wake = on_closing;
    waitlist_add(&((struct account *)account)->state_changed, &lifecycle->closing);
    return lifecycle;
}

static void destroy_lifecycle(void *part) {
    g_autofree struct lifecycle *lifecycle = part;
    waiter_leave(&lifecycle->closing);
    g_hash_table_unref(lifecycle->unsettled_creates);
}

struct lifecycle *lifecycle_of(struct account *account) {
    static const struct part_kind kind = {"lifecycle", create_lifecycle, destroy_lifecycle};
    return part_get(&account->parts, &kind, account);
}
