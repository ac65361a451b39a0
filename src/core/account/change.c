/* Pause, stop, resume, extend and destroy. */
#include "job.h"
#include "miosafs/core/env.h"

#include <errno.h>

/* An accepted verb is sent once more if a call that crossed it has undone it. */
#define SENDS_MAX 2

static const enum sandbox_phase goals[] = {
    [API_PAUSE] = SANDBOX_PAUSED,
    [API_STOP] = SANDBOX_STOPPED,
    [API_RESUME] = SANDBOX_RUNNING,
};

static void look(void *context);

static bool seeks_state(enum api_change change) {
    return change != API_EXTEND && change != API_DESTROY;
}

static void on_destroyed(struct job *job, const struct fault *fault) {
    struct sandbox *sandbox = job->sandbox;
    if (fault && fault->code != ENOENT) {
        job_end(job, fault);
        return;
    }
    sandbox_learn_gone(sandbox, ++job->account->ticks);
    sandbox->was_destroyed = true;
    sandbox_end_sessions(sandbox);
    env_forget(sandbox_env(sandbox));
    job_end(job, NULL);
}

/* A conflict or a lost reply may only mean that it has already happened. */
static bool is_worth_a_look(const struct job *job, const struct api_result *result) {
    int code = result->fault->code;
    return seeks_state(job->change) && (result->may_have_acted || result->http_status == 409 ||
                                        code == EINVAL || code == ENOENT);
}

static void on_verb_answered(void *context, struct api_result *result) {
    struct job *job = context;
    sandbox_distrust_facts(job->sandbox);
    if (!job_call_returned(job))
        return;
    const struct fault *fault = result->fault;
    job->answered_at = clock_ms();
    if (job->change == API_DESTROY) {
        on_destroyed(job, fault);
    } else if (fault && !is_worth_a_look(job, result)) {
        job_end(job, fault);
    } else {
        if (fault)
            job->refusal = *fault;
        look(job);
    }
}

static void send_verb(struct job *job) {
    if ((job->change == API_PAUSE || job->change == API_STOP) && !job->counts_as_falling_asleep) {
        job->counts_as_falling_asleep = true;
        job->sandbox->falling_asleep++;
    }
    job->sends++;
    job->polls = 0;
    job->saw_change = false;
    job->refusal.code = 0;
    struct api_terms terms = job_terms(job, on_verb_answered, true);
    job->call = api_change_sandbox(job->account->api, job->sandbox->facts->id, job->change,
                                   job->seconds, &terms);
}

static bool is_hopeless(const struct job *job) {
    enum sandbox_phase phase = job->sandbox->phase;
    return phase == SANDBOX_BROKEN || phase == SANDBOX_GONE ||
           (phase == SANDBOX_STOPPED && job->change == API_PAUSE);
}

/* The sandbox rests in a state that is not the one asked for. */
static void pursue_from_rest(struct job *job) {
    bool may_lag = job->answered_at && !job->saw_change &&
                   clock_ms() - job->answered_at < job->account->settings.timeout_ms;
    if (job->refusal.code && (!job->saw_change || job->sends >= SENDS_MAX)) {
        job_end(job, &job->refusal);
    } else if (may_lag) {
        job_back_off(job, look);
    } else if (job->sends < SENDS_MAX) {
        send_verb(job);
    } else {
        struct fault fault;
        fault_set(&fault, EIO, "see that nothing else uses the sandbox, and try again",
                  "the sandbox is %s again: the change failed, or something undid it",
                  sandbox_state(job->sandbox));
        job_end(job, &fault);
    }
}

void job_pursue(struct job *job) {
    struct fault fault;
    if (job->sandbox->phase == goals[job->change]) {
        job_end(job, NULL);
    } else if (is_hopeless(job) && !sandbox_is_running(job->sandbox, &fault)) {
        job_end(job, &fault);
    } else if (job->sandbox->phase == SANDBOX_CHANGING) {
        job->saw_change = true;
        job_back_off(job, look);
    } else {
        pursue_from_rest(job);
    }
}

static void on_looked(void *context, struct api_result *result) {
    struct job *job = context;
    if (!job_call_returned(job))
        return;
    if (!result->fault) {
        sandbox_learn(job->sandbox, g_steal_pointer(&result->sandbox), job->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(job->sandbox, job->asked);
    } else if (job->change != API_EXTEND) {
        job_end(job, result->fault);
        return;
    }
    /* It is extended whatever this answer, which only makes that visible. */
    if (job->change == API_EXTEND) {
        job_end(job, NULL);
        return;
    }
    /* Another job's verb may have made this answer out of date. */
    if (job->asked < job->sandbox->facts_tick &&
        clock_ms() - job->sandbox->facts_at >= FACTS_FRESH_MS)
        look(job);
    else
        job_pursue(job);
}

static void look(void *context) {
    struct job *job = context;
    struct api_terms terms = job_terms(job, on_looked, false);
    job->call = api_get_sandbox(job->account->api, job->sandbox->facts->id, &terms);
}

/* The latest job, from `link` backwards, that brings the sandbox to a state. */
static struct job *find_earlier(const struct sandbox *sandbox, const GList *link) {
    for (; link; link = link->prev) {
        struct job *job = link->data;
        if (job->sandbox == sandbox && seeks_state(job->change))
            return job;
    }
    return NULL;
}

static void begin(struct waiter *step, const struct fault *unused G_GNUC_UNUSED) {
    struct job *job = CONTAINER_OF(step, struct job, step);
    const struct sandbox *sandbox = job->sandbox;
    timer_stop(&job->pause);
    /* Those still under way are overruled, and must not undo this one. */
    for (struct job *other = job; (other = find_earlier(sandbox, other->link.prev));)
        other->sends = SENDS_MAX;
    /* Cached facts may start a verb, which the service checks, but never end one. */
    if (clock_ms() - sandbox->facts_at < FACTS_FRESH_MS && sandbox->phase != goals[job->change] &&
        sandbox->phase != SANDBOX_CHANGING && !is_hopeless(job))
        send_verb(job);
    else
        look(job);
}

void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter) {
    struct job *earlier = find_earlier(sandbox, sandbox->account->jobs.tail);
    /* Ten terminals that wake one sandbox share one resume. */
    if (earlier && earlier->change == change && earlier->sends < SENDS_MAX) {
        waitlist_add(&earlier->done, waiter);
        return;
    }
    struct job *job = job_create(sandbox->account, waiter);
    job->sandbox = sandbox_ref(sandbox);
    job->change = change;
    job->seconds = seconds;
    job->ends_bill = change != API_RESUME && change != API_EXTEND;
    if (job->ends_bill)
        account_hold(job->account);
    job->step.wake = begin;
    if (!seeks_state(change))
        send_verb(job);
    else if (earlier)
        job_follow(job, earlier);
    else
        begin(&job->step, NULL);
}
