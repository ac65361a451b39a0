/* Pause, stop, resume, extend and destroy. */
#include "miosafs/core/env/env.h"
#include "verb.h"

#include <errno.h>

/* How long the listing may go on showing a sandbox that was destroyed. */
#define DESTROY_LAG_MS 2000

static const enum sandbox_phase goals[] = {
    [API_PAUSE] = SANDBOX_PAUSED,
    [API_STOP] = SANDBOX_STOPPED,
    [API_RESUME] = SANDBOX_RUNNING,
};

static void look(struct lifecycle_verb *verb);

static bool puts_to_sleep(enum api_change change) {
    return change == API_PAUSE || change == API_STOP;
}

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

static void list_after_destroy(struct lifecycle_verb *verb);

static void on_listed_after_destroy(struct lifecycle_verb *verb, const struct fault *fault) {
    bool may_lag = !fault && clock_ms() - verb->change.answered_at < DESTROY_LAG_MS;
    if (!fault && means_destroyed(sandbox_state(verb->sandbox)))
        end_as_destroyed(verb);
    else if (may_lag)
        verb_back_off(verb, list_after_destroy);
    else
        verb_end(verb, &verb->refusal);
}

static void list_after_destroy(struct lifecycle_verb *verb) {
    account_refresh(verb->account, 0, true, verb_await(verb, on_listed_after_destroy));
}

/* A proxy too can answer 200 or 404. Short of the sandbox's state, the listing decides. */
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
    return seeks_state(verb->change.kind) &&
           (result->may_have_acted || result->http_status == 409 || result->http_status == 404 ||
            code == EINVAL || code == ENOENT);
}

static void on_verb_answered(struct lifecycle_verb *verb, struct api_result *result) {
    const struct fault *fault = result->fault;
    verb->change.answered_at = clock_ms();
    if (verb->change.kind == API_DESTROY) {
        on_destroy_answered(verb, result);
    } else if (fault && !is_worth_a_look(verb, result)) {
        verb_end(verb, fault);
    } else {
        if (fault)
            verb->refusal = *fault;
        verb_enter(verb, VERB_VERIFYING);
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
    if (!lifecycle_check_change(verb->sandbox, verb->change.kind, &fault)) {
        verb_end(verb, &fault);
        return;
    }
    if (verb->sends++ == 0 && puts_to_sleep(verb->change.kind))
        verb->sandbox->falling_asleep++;
    verb->polls = 0;
    verb_enter(verb, verb->state < VERB_SENT ? VERB_PREPARING : VERB_SENT);
    verb->refusal.code = 0;
    verb->outdates_facts = true;
    verb->call = api_change_sandbox(verb->api, verb->id, verb->change.kind, verb->change.seconds,
                                    verb_request(verb, on_verb_answered));
}

static bool is_unreachable(const struct lifecycle_verb *verb) {
    enum sandbox_phase phase = verb->sandbox->phase;
    return phase == SANDBOX_BROKEN || phase == SANDBOX_GONE ||
           (phase == SANDBOX_STOPPED && verb->change.kind == API_PAUSE);
}

/* The sandbox is in a stable state, but not the one asked for. */
static void advance_from_wrong_state(struct lifecycle_verb *verb) {
    bool may_lag = verb->state == VERB_VERIFYING &&
                   clock_ms() - verb->change.answered_at < verb->account->settings.timeout_ms;
    if (verb->refusal.code &&
        (verb->state != VERB_CHANGING || verb->sends >= verb->change.sends_max)) {
        verb_end(verb, &verb->refusal);
    } else if (may_lag) {
        verb_back_off(verb, look);
    } else if (verb->sends < verb->change.sends_max) {
        send_verb(verb);
    } else {
        struct fault fault;
        fault_set(&fault, EIO, "see that nothing else uses the sandbox, and try again",
                  "the sandbox is %s again: the change failed, or something undid it",
                  sandbox_state(verb->sandbox));
        verb_end(verb, &fault);
    }
}

void change_advance(struct lifecycle_verb *verb) {
    struct fault fault;
    if (verb->sandbox->phase == goals[verb->change.kind]) {
        verb_end(verb, NULL);
    } else if (is_unreachable(verb) && !sandbox_is_running(verb->sandbox, &fault)) {
        verb_end(verb, &fault);
    } else if (verb->sandbox->phase == SANDBOX_CHANGING) {
        verb_enter(verb, verb->state < VERB_SENT ? VERB_BLOCKED : VERB_CHANGING);
        verb_back_off(verb, look);
    } else {
        advance_from_wrong_state(verb);
    }
}

static void on_listed_after_404(struct lifecycle_verb *verb, const struct fault *fault) {
    if (fault)
        verb_end(verb, fault);
    else
        change_advance(verb);
}

static void on_looked(struct lifecycle_verb *verb, struct api_result *result) {
    if (!result->fault) {
        sandbox_learn(verb->sandbox, g_steal_pointer(&result->sandbox), verb->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(verb->sandbox, verb->asked);
    } else if (verb->change.kind != API_EXTEND && result->http_status == 404) {
        account_refresh(verb->account, 0, true, verb_await(verb, on_listed_after_404));
        return;
    } else if (verb->change.kind != API_EXTEND) {
        verb_end(verb, result->fault);
        return;
    }
    /* It is extended whatever this answer, which only makes that visible. */
    if (verb->change.kind == API_EXTEND) {
        verb_end(verb, NULL);
        return;
    }
    /* Another verb may have made this answer out of date. */
    if (verb->asked < verb->sandbox->facts_tick &&
        clock_ms() - verb->sandbox->facts_at >= FACTS_FRESH_MS)
        look(verb);
    else
        change_advance(verb);
}

static void look(struct lifecycle_verb *verb) {
    verb->call = api_get_sandbox(verb->api, verb->id, verb_call(verb, on_looked));
}

/* The latest verb, from `link` backwards, that brings the sandbox to a state. */
static struct lifecycle_verb *find_earlier(const struct sandbox *sandbox, const GList *link) {
    for (; link; link = link->prev) {
        struct lifecycle_verb *verb = link->data;
        if (verb->sandbox == sandbox && !verb_is_edit(verb) && seeks_state(verb->change.kind))
            return verb;
    }
    return NULL;
}

static void begin(struct lifecycle_verb *verb) {
    const struct sandbox *sandbox = verb->sandbox;
    /* Those still under way are overruled, and must not undo this one. */
    for (struct lifecycle_verb *other = verb; (other = find_earlier(sandbox, other->link.prev));)
        other->change.sends_max = 0;
    /* Cached facts may start a verb, which the service checks, but never end one. */
    bool may_discard = puts_to_sleep(verb->change.kind) && sandbox->facts->persistent < 0;
    if (clock_ms() - sandbox->facts_at < FACTS_FRESH_MS &&
        sandbox->phase != goals[verb->change.kind] && sandbox->phase != SANDBOX_CHANGING &&
        !is_unreachable(verb) && !may_discard)
        send_verb(verb);
    else
        look(verb);
}

bool change_explain_timeout(struct lifecycle_verb *verb, struct fault *fault) {
    if (verb->change.kind == API_EXTEND && verb->state == VERB_VERIFYING)
        return false; /* only the look at the new timeout is missing */
    verb->may_have_acted |= verb->state >= VERB_SENT;
    /* A poll that happens to be under way is not what took so long. */
    if (verb->call && verb->state != VERB_BLOCKED && verb->state != VERB_CHANGING)
        api_call_explain_delay(verb->call, fault);
    else if (verb->refusal.code)
        *fault = verb->refusal;
    else
        fault_set(fault, ETIMEDOUT, "read its status, and try again", "the sandbox is still %s",
                  verb->sandbox ? sandbox_state(verb->sandbox) : "not made");
    return true;
}

static void finish(struct lifecycle_verb *verb, struct fault *fault G_GNUC_UNUSED) {
    if (puts_to_sleep(verb->change.kind) && verb->sends > 0)
        verb->sandbox->falling_asleep--;
}

void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter) {
    static const struct verb_type type = {change_explain_timeout, finish};
    static const char *const ops[] = {[API_PAUSE] = "pause",
                                      [API_STOP] = "stop",
                                      [API_RESUME] = "resume",
                                      [API_EXTEND] = "extend",
                                      [API_DESTROY] = "destroy"};
    struct lifecycle_verb *earlier = find_earlier(sandbox, verbs_of(sandbox->account)->tail);
    sandbox->resumes += change == API_RESUME;
    /* Ten terminals that wake one sandbox share one resume. */
    if (earlier && earlier->change.kind == change && earlier->sends < earlier->change.sends_max) {
        waitlist_add(&earlier->done, waiter);
        return;
    }
    struct lifecycle_verb *verb =
        verb_create(&type, ops[change], sandbox->account, sandbox, waiter);
    verb->change = (struct verb_change){change, seconds, .sends_max = CHANGE_SENDS_MAX};
    if (puts_to_sleep(change) || change == API_DESTROY) /* these end a bill */
        verb_hold_account(verb);
    if (seeks_state(change))
        verb_start(verb, earlier, begin);
    else
        verb_start(verb, NULL, send_verb);
}
