/* A lifecycle verb under way. create.c makes the sandbox; change.c brings one to a state. */
#pragma once

#include "miosafs/core/lifecycle.h"

struct job {
    struct account *account;
    struct sandbox *sandbox; /* NULL until a new one exists */
    GList link;
    struct waitlist done;
    struct waitlist followers; /* later jobs that let this one go first */
    struct timer deadline, pause;
    struct api_call *call;
    struct waiter step;
    uint64_t asked;
    bool ended;
    bool sent; /* from here on it is seen through, also with nobody waiting */

    enum api_change change;
    int64_t seconds;
    int polls;
    int sends;           /* of the verb */
    int64_t answered_at; /* the latest of them */
    bool saw_change;     /* since then, the sandbox was between two states */
    bool counts_as_falling_asleep;
    bool ends_bill;       /* unmounting waits for it */
    struct fault refusal; /* of the verb, while we look whether the result came about anyway */

    /* For create and fork. */
    struct api_blueprint blueprint;
    GStringChunk *strings;
    struct sandbox *source;
    const char *request; /* what identifies a repeat of it */
    bool may_exist;
    bool is_repeat;  /* of a request whose outcome is unknown */
    bool has_listed; /* anew, so that a refusal rests on no cached listing */
};

struct job *job_create(struct account *account, struct waiter *waiter);

/* Frees it, once its call has returned. */
void job_end(struct job *job, const struct fault *fault);

/* For a call whose `done` begins with job_call_returned. */
struct api_terms job_terms(struct job *job, void (*done)(void *, struct api_result *),
                           bool is_verb);

/* False if the job has ended meanwhile, and is now freed. */
bool job_call_returned(struct job *job);

/* Polls `job->sandbox` until `job->change` has taken effect, sending the verb if it must. */
void job_pursue(struct job *job);

/* Calls `next` after a delay that grows each time. */
void job_back_off(struct job *job, void (*next)(void *job));

/* Wakes `job->step` when `earlier` has ended, or has had a few seconds. */
void job_follow(struct job *job, struct job *earlier);
