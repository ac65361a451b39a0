/* A job that cannot reach its guest: when it ends for that, and what its owner is told. */
#include "channel_private.h"

#include <errno.h>

/* A shell that nobody has used can be closed and started anew; a command may have acted. */
static bool has_done_nothing(const struct channel_job *job) {
    return !job_may_exist(job) || (job->role == ROLE_TERMINAL && job->state != JOB_RUNNING &&
                                   job->keeping == KEEPING_NEVER);
}

static bool may_reroute(const struct channel_job *job, bool is_unavailable) {
    bool is_refused = clock_ms() < job->channel->history.refused_until;
    return job->owner.sandbox->account->settings.channel == CHANNEL_AUTO && !job->needs_channel &&
           (is_unavailable || (is_refused && job_needs_no_terminal(job)));
}

/* There is no word from the guest, where it may live on. This adds that doubt to `fault`. */
static struct guest_end describe_loss(const struct channel_job *job, struct fault *fault,
                                      bool reroutes) {
    struct guest_end end = {fault, .never_started = has_done_nothing(job)};
    if (job_may_exist(job) && job->keeping == KEEPING_NOW)
        end.fate = FATE_DETACHED;
    else if (job_may_exist(job) && job->role == ROLE_COMMAND)
        fault_doubt_outcome(fault);
    else if (reroutes && end.never_started)
        end.fate = FATE_REROUTED;
    return end;
}

static void lose(struct channel_job *job, struct fault fault, bool reroutes) {
    struct guest_end end = describe_loss(job, &fault, reroutes);
    job_end(job, &end);
}

void job_lose(struct channel_job *job, const struct fault *why) {
    lose(job, *why, false);
}

void job_on_deadline(void *context) {
    struct channel_job *job = context;
    struct fault fault;
    fault_set(&fault, ETIMEDOUT, "look at the sandbox's status and metrics",
              "the guest did not answer in time");
    job_lose(job, job->failure ? job->failure : &fault);
}

/* A running job waits for all of `reconnect=`. A caller that starts one waits for `timeout=`. */
void job_on_attempt_failed(struct channel_job *job, const struct fault *why) {
    const struct account *account = job->owner.sandbox->account;
    bool is_overdue = clock_ms() - job->joined_at >= account->settings.timeout_ms ||
                      api_status(account->api).outage;
    if (is_overdue && (job->stream.state == STREAM_TAKING || has_done_nothing(job)))
        lose(job, *why, may_reroute(job, false));
}

static void on_woken(struct gate_pass *pass, const struct fault *fault) {
    struct channel_job *job = CONTAINER_OF(pass, struct channel_job, waking);
    if (fault)
        job_lose(job, fault);
    else
        job_await_answer(job);
}

/*
 * Its start went into a connection that had ended as the sandbox fell asleep. Only the guest knows
 * whether it arrived, so it cannot be launched anew.
 */
static bool wakes_sandbox(struct channel_job *job) {
    const struct gate_pass *own = job->owner.pass;
    if (job->waking.waiter.list)
        return true;
    if (!own || own->intent != MAY_WAKE || own->has_woken || job->waking.has_woken ||
        job->is_killed || !stream_is_unconfirmed(&job->stream))
        return false;
    timer_stop(&job->deadline);
    job->waking = (struct gate_pass){job->owner.sandbox, MAY_WAKE, .done = on_woken};
    gate_enter(&job->waking);
    return true;
}

/* As on the plain path, a command outlasts a pause. With `nowake`, its start does not. */
static bool outlasts_pause(const struct channel_job *job) {
    bool would_start_late = job->owner.pass && job->owner.pass->intent == MUST_NOT_WAKE &&
                            stream_is_unconfirmed(&job->stream);
    return job->stream.state != STREAM_TAKING && !would_start_late &&
           (job->keeping == KEEPING_NOW || job->role == ROLE_COMMAND || job->base.outlasts_pause);
}

void job_on_sandbox_asleep(struct channel_job *job, const struct fault *why) {
    if (job_may_exist(job) && wakes_sandbox(job))
        return;
    if (!job_may_exist(job) || !outlasts_pause(job))
        lose(job, *why, may_reroute(job, false));
    else if (!job->is_killed)
        timer_stop(&job->deadline);
}

void job_on_channel_closed(struct channel_job *job, bool is_unavailable, const struct fault *why) {
    struct fault fault = *why;
    struct guest_end end = describe_loss(job, &fault, may_reroute(job, is_unavailable));
    if (job_may_exist(job) && job->keeping == KEEPING_NEVER)
        job_set_state(job, JOB_GONE); /* the channel's clean-up ends it */
    job_end(job, &end);
}
