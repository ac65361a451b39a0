#include "job.h"

#include <errno.h>

static void destroy(struct job *job) {
    sandbox_unref(job->sandbox);
    sandbox_unref(job->source);
    if (job->strings)
        g_string_chunk_free(job->strings);
    g_free(job);
}

void job_end(struct job *job, const struct fault *fault) {
    struct fault explained;
    if (fault && job->request && (job->sandbox || job->may_exist)) {
        explained = *fault;
        g_strlcpy(explained.cure,
                  job->sandbox ? "the sandbox was made and is billed: use it or destroy it"
                               : "it may have been made: list the mount, or repeat the same line",
                  sizeof explained.cure);
        fault = &explained;
    }
    job->ended = true;
    g_queue_unlink(&job->account->jobs, &job->link);
    timer_stop(&job->deadline);
    timer_stop(&job->pause);
    waiter_leave(&job->step);
    if (job->counts_as_falling_asleep)
        job->sandbox->falling_asleep--;
    if (fault && job->sent && waitlist_is_empty(&job->done)) {
        if (job->sandbox)
            sandbox_report(job->sandbox, "ctl", fault);
        else
            account_report(job->account, ".miosa/ctl", fault);
    }
    waitlist_wake(&job->done, fault);
    if (job->call)
        api_call_withdraw(job->call);
    else
        destroy(job);
}

bool job_call_returned(struct job *job) {
    job->call = NULL;
    if (!job->ended)
        return true;
    destroy(job);
    return false;
}

static void on_deadline(void *context) {
    struct job *job = context;
    struct fault fault;
    job->may_exist |= job->sent;
    if (job->call)
        api_call_explain_delay(job->call, &fault);
    else if (job->refusal.code)
        fault = job->refusal;
    else
        fault_set(&fault, ETIMEDOUT, "read its status, and try again", "the sandbox is still %s",
                  job->sandbox ? sandbox_state(job->sandbox) : "not made");
    api_call_cancel(job->call);
    job_end(job, &fault);
}

static void on_deserted(struct waitlist *done) {
    struct job *job = CONTAINER_OF(done, struct job, done);
    if (!job->sent)
        job_end(job, NULL);
}

struct job *job_create(struct account *account, struct waiter *waiter) {
    struct job *job = g_new0(struct job, 1);
    job->account = account;
    job->link.data = job;
    job->done.deserted = on_deserted;
    g_queue_push_tail_link(&account->jobs, &job->link);
    waitlist_add(&job->done, waiter);
    timer_start(&job->deadline, account->settings.lifecycle_timeout_ms, on_deadline, job);
    return job;
}

static bool note_verb_sent(void *context, struct fault *fault) {
    (void)fault;
    struct job *job = context;
    job->sent = true;
    job->asked = ++job->account->ticks;
    return true;
}

struct api_terms job_terms(struct job *job, void (*done)(void *, struct api_result *),
                           bool is_verb) {
    job->asked = ++job->account->ticks;
    return (struct api_terms){
        .done = done,
        .context = job,
        .timeout_ms = is_verb ? job->account->settings.lifecycle_timeout_ms : 0,
        .reserved = true,
        .patient = true,
        .may_send = is_verb ? note_verb_sent : NULL,
    };
}

void lifecycle_abort_all(struct account *account) {
    struct fault fault;
    account_is_open(account, &fault);
    while (!g_queue_is_empty(&account->jobs))
        job_end(g_queue_peek_head(&account->jobs), &fault);
}
