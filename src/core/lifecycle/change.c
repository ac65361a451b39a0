/* Pause, stop, resume, extend and destroy. */
#include "miosafs/core/env/env.h"
#include "notes.h"
#include "verb.h"

#include <errno.h>

/* How long the listing may go on showing a sandbox that was destroyed. */
#define DESTROY_LAG_MS 2000

static const enum sandbox_phase goals[] = {
    [API_PAUSE] = SANDBOX_PAUSED,
    [API_STOP] = SANDBOX_STOPPED,
    [API_RESUME] = SANDBOX_RUNNING,
};

static void look(void *context);

static bool seeks_state(enum api_change change) {
    return change != API_EXTEND && change != API_DESTROY;
}

static void end_as_destroyed(struct lifecycle_verb *verb) {
    struct sandbox *sandbox = verb->sandbox;
    if (!sandbox->was_destroyed)
        note_snapshots_left(sandbox);
    sandbox_learn_gone(sandbox, ++verb->account->ticks);
    sandbox->was_destroyed = true;
    waitlist_wake(&sandbox->sessions, NULL);
    env_forget(sandbox_env(sandbox));
    verb_end(verb, NULL);
}

static bool means_destroyed(const char *state) {
    return g_strcmp0(state, "destroyed") == 0 || g_strcmp0(state, "destroying") == 0;
}

static void list_after_destroy(void *context);

static void on_listed_after_destroy(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    bool may_lag = !fault && clock_ms() - verb->answered_at < DESTROY_LAG_MS;
    if (!fault && means_destroyed(sandbox_state(verb->sandbox)))
        end_as_destroyed(verb);
    else if (may_lag)
        verb_back_off(verb, list_after_destroy);
    else
        verb_end(verb, &verb->refusal);
}

static void list_after_destroy(void *context) {
    struct lifecycle_verb *verb = context;
    verb->step.wake = on_listed_after_destroy;
    account_refresh(verb->account, 0, true, &verb->step);
}

/* Anything on the way can answer 200 or 404. Short of the sandbox's state, the listing decides. */
static void on_destroy_answered(struct lifecycle_verb *verb, const struct api_result *result) {
    const struct fault *fault = result->fault;
    if (!fault && result->sandbox && means_destroyed(result->sandbox->state)) {
        end_as_destroyed(verb);
    } else if (fault && !result->may_have_acted && fault->code != ENOENT &&
               result->http_status != 404) {
        verb_end(verb, fault);
    } else {
        fault_set(&verb->refusal, EIO, "it may still be billed: check the URL and any proxy",
                  "the service has not confirmed that it is gone%s%s", fault ? ": " : "",
                  fault ? fault->cause : "");
        if (fault && fault->code != ENOENT)
            verb->refusal.code = fault->code;
        g_strlcpy(verb->refusal.request_id, result->request_id, sizeof verb->refusal.request_id);
        list_after_destroy(verb);
    }
}

/* A conflict or a lost reply may only mean that it has already happened. */
static bool is_worth_a_look(const struct lifecycle_verb *verb, const struct api_result *result) {
    int code = result->fault->code;
    return seeks_state(verb->change) &&
           (result->may_have_acted || result->http_status == 409 || result->http_status == 404 ||
            code == EINVAL || code == ENOENT);
}

static void on_verb_answered(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    sandbox_distrust_facts(verb->sandbox);
    if (!verb_call_returned(verb))
        return;
    const struct fault *fault = result->fault;
    verb->answered_at = clock_ms();
    if (verb->change == API_DESTROY) {
        on_destroy_answered(verb, result);
    } else if (fault && !is_worth_a_look(verb, result)) {
        verb_end(verb, fault);
    } else {
        if (fault)
            verb->refusal = *fault;
        verb->state = VERB_ANSWERED;
        look(verb);
    }
}

bool lifecycle_check_change(const struct sandbox *sandbox, enum api_change change,
                            struct fault *fault) {
    if (!puts_to_sleep(change) || sandbox_is_persistent(sandbox) || sandbox->phase == goals[change])
        return true;
    g_autofree char *cure =
        g_strdup_printf("copy out what you need, and write: destroy %s", sandbox->facts->id);
    return fault_set(fault, EINVAL, cure,
                     "the sandbox is not persistent, so `%s` would discard its disk",
                     change == API_PAUSE ? "pause" : "stop");
}

static void send_verb(struct lifecycle_verb *verb) {
    struct fault fault;
    if (!lifecycle_check_change(verb->sandbox, verb->change, &fault)) {
        verb_end(verb, &fault);
        return;
    }
    if (verb->sends++ == 0 && puts_to_sleep(verb->change))
        verb->sandbox->falling_asleep++;
    verb->polls = 0;
    verb->state = verb->state < VERB_SENT ? VERB_QUEUED : VERB_SENT;
    verb->refusal.code = 0;
    struct api_terms terms = verb_terms(verb, on_verb_answered, true);
    verb->call = api_change_sandbox(verb->account->api, verb->sandbox->facts->id, verb->change,
                                    verb->seconds, &terms);
}

static bool is_hopeless(const struct lifecycle_verb *verb) {
    enum sandbox_phase phase = verb->sandbox->phase;
    return phase == SANDBOX_BROKEN || phase == SANDBOX_GONE ||
           (phase == SANDBOX_STOPPED && verb->change == API_PAUSE);
}

/* The sandbox rests in a state that is not the one asked for. */
static void pursue_from_rest(struct lifecycle_verb *verb) {
    bool may_lag = verb->state == VERB_ANSWERED &&
                   clock_ms() - verb->answered_at < verb->account->settings.timeout_ms;
    if (verb->refusal.code && (verb->state != VERB_CHANGING || verb->sends >= verb->sends_max)) {
        verb_end(verb, &verb->refusal);
    } else if (may_lag) {
        verb_back_off(verb, look);
    } else if (verb->sends < verb->sends_max) {
        send_verb(verb);
    } else {
        struct fault fault;
        fault_set(&fault, EIO, "see that nothing else uses the sandbox, and try again",
                  "the sandbox is %s again: the change failed, or something undid it",
                  sandbox_state(verb->sandbox));
        verb_end(verb, &fault);
    }
}

void verb_pursue(struct lifecycle_verb *verb) {
    struct fault fault;
    if (verb->sandbox->phase == goals[verb->change]) {
        verb_end(verb, NULL);
    } else if (is_hopeless(verb) && !sandbox_is_running(verb->sandbox, &fault)) {
        verb_end(verb, &fault);
    } else if (verb->sandbox->phase == SANDBOX_CHANGING) {
        verb->state = verb->state < VERB_SENT ? VERB_AWAITING_REST : VERB_CHANGING;
        verb_back_off(verb, look);
    } else {
        pursue_from_rest(verb);
    }
}

static void on_listed_after_404(struct waiter *step, const struct fault *fault) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    if (fault)
        verb_end(verb, fault);
    else
        verb_pursue(verb);
}

static void on_looked(void *context, struct api_result *result) {
    struct lifecycle_verb *verb = context;
    if (!verb_call_returned(verb))
        return;
    if (!result->fault) {
        sandbox_learn(verb->sandbox, g_steal_pointer(&result->sandbox), verb->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(verb->sandbox, verb->asked);
    } else if (verb->change != API_EXTEND && result->http_status == 404) {
        verb->step.wake = on_listed_after_404;
        account_refresh(verb->account, 0, true, &verb->step);
        return;
    } else if (verb->change != API_EXTEND) {
        verb_end(verb, result->fault);
        return;
    }
    /* It is extended whatever this answer, which only makes that visible. */
    if (verb->change == API_EXTEND) {
        verb_end(verb, NULL);
        return;
    }
    /* Another verb may have made this answer out of date. */
    if (verb->asked < verb->sandbox->facts_tick &&
        clock_ms() - verb->sandbox->facts_at >= FACTS_FRESH_MS)
        look(verb);
    else
        verb_pursue(verb);
}

static void look(void *context) {
    struct lifecycle_verb *verb = context;
    struct api_terms terms = verb_terms(verb, on_looked, false);
    verb->call = api_get_sandbox(verb->account->api, verb->sandbox->facts->id, &terms);
}

/* The latest verb, from `link` backwards, that brings the sandbox to a state. */
static struct lifecycle_verb *find_earlier(const struct sandbox *sandbox, const GList *link) {
    for (; link; link = link->prev) {
        struct lifecycle_verb *verb = link->data;
        if (verb->sandbox == sandbox && seeks_state(verb->change))
            return verb;
    }
    return NULL;
}

static void begin(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    struct lifecycle_verb *verb = CONTAINER_OF(step, struct lifecycle_verb, step);
    const struct sandbox *sandbox = verb->sandbox;
    timer_stop(&verb->pause);
    /* Those still under way are overruled, and must not undo this one. */
    for (struct lifecycle_verb *other = verb; (other = find_earlier(sandbox, other->link.prev));)
        other->sends_max = 0;
    /* Cached facts may start a verb, which the service checks, but never end one. */
    bool may_discard = puts_to_sleep(verb->change) && sandbox->facts->persistent < 0;
    if (clock_ms() - sandbox->facts_at < FACTS_FRESH_MS && sandbox->phase != goals[verb->change] &&
        sandbox->phase != SANDBOX_CHANGING && !is_hopeless(verb) && !may_discard)
        send_verb(verb);
    else
        look(verb);
}

void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter) {
    struct lifecycle_verb *earlier =
        find_earlier(sandbox, lifecycle_of(sandbox->account)->verbs.tail);
    sandbox->resumes += change == API_RESUME;
    /* Ten terminals that wake one sandbox share one resume. */
    if (earlier && earlier->change == change && earlier->sends < earlier->sends_max) {
        waitlist_add(&earlier->done, waiter);
        return;
    }
    struct lifecycle_verb *verb = verb_create(sandbox->account, change, waiter);
    verb->sandbox = sandbox_ref(sandbox);
    verb->seconds = seconds;
    verb->step.wake = begin;
    if (!seeks_state(change))
        send_verb(verb);
    else if (earlier)
        verb_follow(verb, earlier);
    else
        begin(&verb->step, NULL);
}
