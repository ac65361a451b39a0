#include "job.h"

#include <errno.h>

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 2000
/* Enough to keep verbs in order, without one that is stuck holding up the next. */
#define FOLLOW_MS 3000

static void destroy(struct job *job) {
    sandbox_unref(job->sandbox);
    sandbox_unref(job->source);
    if (job->strings)
        g_string_chunk_free(job->strings);
    g_free(job);
}

/* Many creates share one `errors`, and a failed one may have left something that is billed. */
static struct fault explain_create(const struct job *job, const struct fault *fault) {
    const char *cure = fault->cure;
    if (job->sandbox && job->sandbox->phase != SANDBOX_GONE)
        cure = "the sandbox was made and is billed: use it or destroy it";
    else if (job->may_exist)
        cure = "it may have been made: list the mount, or repeat the same line";
    struct fault explained;
    fault_set(&explained, fault->code, cure, "%s %s: %s", job->source ? "fork" : "create",
              job->blueprint.name, fault->cause);
    g_strlcpy(explained.request_id, fault->request_id, sizeof explained.request_id);
    return explained;
}

void job_end(struct job *job, const struct fault *fault) {
    struct fault explained;
    if (fault && job->request) {
        explained = explain_create(job, fault);
        fault = &explained;
    }
    if (job->request && !job->sent && !job->is_repeat)
        g_hash_table_remove(job->account->unsettled_creates, job->request);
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
    waitlist_wake(&job->followers, NULL);
    if (job->ends_bill)
        account_release(job->account);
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
    if (job->change == API_EXTEND && job->answered_at) {
        job_end(job, NULL); /* only the look at the new timeout is missing */
        return;
    }
    job->may_exist |= job->sent;
    /* A poll that happens to be under way is not what took so long. */
    if (job->call && !job->saw_change)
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

void job_back_off(struct job *job, void (*next)(void *job)) {
    int64_t delay_ms = MIN(FIRST_POLL_MS << MIN(job->polls, 8), LONGEST_POLL_MS);
    job->polls++;
    timer_start(&job->pause, delay_ms, next, job);
}

static void stop_following(void *context) {
    struct job *job = context;
    waiter_leave(&job->step);
    job->step.wake(&job->step, NULL);
}

void job_follow(struct job *job, struct job *earlier) {
    waitlist_add(&earlier->followers, &job->step);
    timer_start(&job->pause, FOLLOW_MS, stop_following, job);
}

/* The latest first, so that ending it starts no follower. */
static struct job *find_dispensable(struct account *account) {
    for (guint i = account->jobs.length; i > 0; i--) {
        struct job *job = g_queue_peek_nth(&account->jobs, i - 1);
        if (!job->ends_bill)
            return job;
    }
    return NULL;
}

void lifecycle_abort_all(struct account *account) {
    struct fault fault;
    account_is_open(account, &fault);
    for (struct job *job; (job = find_dispensable(account));)
        job_end(job, &fault);
}
