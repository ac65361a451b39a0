/* A lifecycle verb under way. create.c makes the sandbox; change.c brings one to a state. */
#pragma once

#include "miosafs/core/lifecycle/lifecycle.h"

enum verb_state {
    VERB_QUEUED,        /* nothing was sent, so it is dropped if its waiter leaves */
    VERB_AWAITING_REST, /* the same, and the sandbox was seen between two states */
    /* From here on it is seen through, also with nobody waiting. */
    VERB_SENT,
    VERB_ANSWERED, /* with yes, or with a `refusal` that may not be the last word */
    VERB_CHANGING, /* since then, the sandbox was seen between two states */
    VERB_ENDED,    /* it only waits for its call to return */
};

/* One whose outcome is unknown. */
struct unsettled_create {
    uint64_t first_tick;
    char key[33]; /* for idempotency */
};

/* An account's part. */
struct lifecycle {
    GQueue verbs;                  /* oldest first */
    GHashTable *unsettled_creates; /* request → struct unsettled_create */
    struct waiter closing;
};

struct lifecycle_verb {
    struct account *account;
    struct lifecycle *lifecycle;
    struct sandbox *sandbox; /* NULL until a new one exists */
    enum verb_state state;
    GList link;
    struct waitlist done;
    struct waitlist followers; /* later verbs that let this one go first */
    struct timer deadline, pause;
    struct api_call *call;
    struct waiter step;
    uint64_t asked;

    enum api_change change; /* a new sandbox's is API_RESUME */
    int64_t seconds;
    int polls;
    int sends, sends_max; /* a later verb for the same sandbox lowers that to 0 */
    int64_t answered_at;
    struct fault refusal; /* while we look whether the result came about anyway */

    /* For create, fork and restore. */
    struct api_blueprint blueprint;
    GStringChunk *strings;
    struct sandbox *source;
    const char *request; /* what identifies a repeat of it */
    bool may_exist;      /* it, or an earlier one like it, was sent with an unknown outcome */
    bool has_listed;     /* anew, so that a refusal rests on no cached listing */
};

struct lifecycle *lifecycle_of(struct account *account);

/* The sandbox that has this name, as its own, its directory's or its id. */
struct sandbox *lifecycle_find_namesake(struct account *account, const char *name);
struct fault lifecycle_name_taken(const char *name);

static inline bool puts_to_sleep(enum api_change change) {
    return change == API_PAUSE || change == API_STOP;
}

struct lifecycle_verb *verb_create(struct account *account, enum api_change change,
                                   struct waiter *waiter);

/* Frees it, once its call has returned. */
void verb_end(struct lifecycle_verb *verb, const struct fault *fault);

/* For a call whose `done` begins with verb_call_returned. */
struct api_terms verb_terms(struct lifecycle_verb *verb, void (*done)(void *, struct api_result *),
                            bool is_verb);

/* False if the verb has ended meanwhile, and is now freed. */
bool verb_call_returned(struct lifecycle_verb *verb);

/* Polls `verb->sandbox` until `verb->change` has taken effect, sending it if it must. */
void verb_pursue(struct lifecycle_verb *verb);

/* Calls `next` after a delay that grows each time. */
void verb_back_off(struct lifecycle_verb *verb, void (*next)(void *verb));

/* Wakes `verb->step` when `earlier` has ended, or has had a few seconds. */
void verb_follow(struct lifecycle_verb *verb, struct lifecycle_verb *earlier);
