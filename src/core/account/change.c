/* Pause, stop, resume, extend and destroy. */
#include "job.h"
#include "miosafs/core/env.h"

#include <errno.h>

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 2000

static void look(void *context);

static void look_later(struct job *job) {
    int64_t delay_ms = MIN(FIRST_POLL_MS << MIN(job->polls, 8), LONGEST_POLL_MS);
    job->polls++;
    timer_start(&job->pause, delay_ms, look, job);
}

static void on_destroyed(struct job *job, const struct fault *fault) {
    struct sandbox *sandbox = job->sandbox;
    if (fault && fault->code != ENOENT) {
        job_end(job, fault);
        return;
    }
    sandbox_learn_gone(sandbox, ++job->account->ticks);
    sandbox_end_sessions(sandbox);
    env_forget(sandbox_env(sandbox));
    job_end(job, NULL);
}

static void on_verb_answered(void *context, struct api_result *result) {
    struct job *job = context;
    sandbox_distrust_facts(job->sandbox);
    if (!job_call_returned(job))
        return;
    const struct fault *fault = result->fault;
    if (job->change == API_DESTROY) {
        on_destroyed(job, fault);
    } else if (job->change == API_EXTEND) {
        job_end(job, fault);
    } else if (fault && result->http_status != 409 && !result->may_have_acted) {
        job_end(job, fault);
    } else {
        /* A conflict or a lost reply may only mean that it has already happened. */
        if (fault)
            job->refusal = *fault;
        look(job);
    }
}

static void send_verb(struct job *job) {
    if (job->change == API_PAUSE || job->change == API_STOP) {
        job->counts_as_falling_asleep = true;
        job->sandbox->falling_asleep++;
    }
    struct api_terms terms = job_terms(job, on_verb_answered, true);
    job->call = api_change_sandbox(job->account->api, job->sandbox->facts->id, job->change,
                                   job->seconds, &terms);
}

void job_pursue(struct job *job) {
    static const enum sandbox_phase goals[] = {
        [API_PAUSE] = SANDBOX_PAUSED,
        [API_STOP] = SANDBOX_STOPPED,
        [API_RESUME] = SANDBOX_RUNNING,
    };
    enum sandbox_phase phase = job->sandbox->phase;
    bool is_hopeless = phase == SANDBOX_BROKEN || phase == SANDBOX_GONE ||
                       (phase == SANDBOX_STOPPED && job->change == API_PAUSE);
    struct fault fault;
    if (phase == goals[job->change])
        job_end(job, NULL);
    else if (is_hopeless && !sandbox_is_running(job->sandbox, &fault))
        job_end(job, &fault);
    else if (phase != SANDBOX_CHANGING && job->refusal.code)
        job_end(job, &job->refusal);
    else if (phase == SANDBOX_CHANGING || job->sent)
        look_later(job);
    else
        send_verb(job);
}

static void on_looked(void *context, struct api_result *result) {
    struct job *job = context;
    if (!job_call_returned(job))
        return;
    if (!result->fault) {
        sandbox_learn(job->sandbox, g_steal_pointer(&result->sandbox), job->asked);
    } else if (result->fault->code == ENOENT) {
        sandbox_learn_gone(job->sandbox, job->asked);
    } else {
        job_end(job, result->fault);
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

void lifecycle_change(struct sandbox *sandbox, enum api_change change, int64_t seconds,
                      struct waiter *waiter) {
    /* Ten terminals that wake one sandbox share one resume. */
    for (GList *link = sandbox->account->jobs.head; link; link = link->next) {
        struct job *job = link->data;
        if (job->sandbox == sandbox && job->change == change && job->seconds == seconds) {
            waitlist_add(&job->done, waiter);
            return;
        }
    }
    struct job *job = job_create(sandbox->account, waiter);
    job->sandbox = sandbox_ref(sandbox);
    job->change = change;
    job->seconds = seconds;
    if (change == API_EXTEND || change == API_DESTROY)
        send_verb(job);
    else
        look(job);
}
