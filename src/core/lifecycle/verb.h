/*
 * The engine of every verb that the service carries out. A reply can be lost, so a verb reads what
 * the service shows, sends its request, and reads again until the result shows. The engine has what
 * they all need: the state, the deadline, one call at a time, the back-off, and the end.
 *
 * Three types of verb give it their steps. change.c brings a sandbox to a state, create.c makes
 * one, and edit.c changes its settings, previews or snapshots.
 */
#pragma once

#include "miosafs/core/lifecycle/lifecycle.h"

/* An accepted change is sent once more if a call that crossed it has undone it. */
#define CHANGE_SENDS_MAX 2

enum verb_state {
    VERB_QUEUED,    /* behind an earlier verb */
    VERB_PREPARING, /* it reads, or its request waits for the rate budget */
    VERB_BLOCKED,   /* the sandbox is between two states, and must reach one first */
    /* Up to here it is dropped if its waiters leave. From here on it runs to its end. */
    VERB_SENT,
    VERB_VERIFYING, /* the request is answered, perhaps by a `refusal` that may not be true */
    VERB_CHANGING,  /* since the request, the sandbox was seen between two states */
    VERB_ENDED,     /* it only waits for its call to return */
};

struct lifecycle_verb;
typedef void verb_step_fn(struct lifecycle_verb *verb);
typedef void verb_answer_fn(struct lifecycle_verb *verb, struct api_result *result);
typedef void verb_wake_fn(struct lifecycle_verb *verb, const struct fault *fault);

struct verb_type {
    /* At the deadline. False if it has done enough to succeed. */
    bool (*explain_timeout)(struct lifecycle_verb *verb, struct fault *fault);
    /* At the end, before the waiters hear. It may reword `fault`, which is NULL on success. */
    void (*finish)(struct lifecycle_verb *verb, struct fault *fault);
};

struct edit_arguments {
    const char *op; /* for the trace */
    verb_step_fn *begin;
    const char *queue; /* the edits of one queue and sandbox run one at a time */
    const char *words[2];
    int64_t number;
    bool is_on;
    bool undoes; /* it ends a bill or an exposure: it is never dropped, and unmounting waits */
};

/*
 * Until it has ended, it is in verbs_of(account) and its deadline runs. It has at most one call
 * under way. It never returns to VERB_QUEUED, nor from VERB_SENT or later to an earlier state.
 */
struct lifecycle_verb {
    const struct verb_type *type;
    const char *op; /* such as "pause" */
    struct account *account;
    struct api *api;
    struct sandbox *sandbox; /* NULL until a new one exists */
    const char *id;          /* the sandbox's */
    const char *identity;    /* equal for a verb that repeats it; NULL for a change */
    enum verb_state state;
    struct waitlist done;
    GList link;

    struct api_call *call; /* assign each call to this */
    uint64_t asked;        /* the tick of that call */
    bool outdates_facts;   /* set it for a call that does, even if the verb ends meanwhile */
    int sends, polls;
    struct fault refusal; /* of the latest request; its code is 0 without one */
    bool may_have_acted;  /* an edit or a create, or the one that it repeats, may have arrived */

    struct verb_change {
        enum api_change kind; /* a new sandbox's is API_RESUME */
        int64_t seconds, answered_at;
        int sends_max; /* a later change of the same sandbox lowers that to 0 */
    } change;
    struct {
        struct api_blueprint blueprint;
        struct sandbox *source;
        bool has_listed; /* anew, so that a refusal rests on no cached listing */
    } create;
    struct {
        struct edit_arguments arguments;
        const char *key; /* for idempotency */
        char subject[256], subject_id[API_ID_MAX + 1];
        bool was_accepted, has_created, was_seen_running;
        verb_answer_fn *answered;
        verb_step_fn *if_running;
    } edit;

    /* verb.c's own. */
    unsigned serial;
    bool holds_account;
    GStringChunk *strings;
    struct api_terms terms;
    verb_answer_fn *answered;
    verb_wake_fn *woken;
    verb_step_fn *next;
    struct waiter waiter;
    struct waitlist followers;
    struct timer deadline, pause;
};

/* Those that have not ended, oldest first. */
GQueue *verbs_of(struct account *account);

/* It begins in VERB_QUEUED. `sandbox` may be NULL, and is then set later. */
struct lifecycle_verb *verb_create(const struct verb_type *type, const char *op,
                                   struct account *account, struct sandbox *sandbox,
                                   struct waiter *waiter);
void verb_set_sandbox(struct lifecycle_verb *verb, struct sandbox *sandbox);

/* The copy lasts as long as the verb. NULL gives NULL. */
const char *verb_copy_text(struct lifecycle_verb *verb, const char *text);

/* A writer that a signal interrupted comes back with the same line, and joins its verb. */
bool verb_may_join(const struct lifecycle_verb *verb, const char *identity);

/* Calls `begin` now or, given `earlier`, when that has ended or has had a few seconds. */
void verb_start(struct lifecycle_verb *verb, struct lifecycle_verb *earlier, verb_step_fn *begin);

/* Unmounting waits for it from now on. Any other verb then ends at once. */
void verb_hold_account(struct lifecycle_verb *verb);

void verb_enter(struct lifecycle_verb *verb, enum verb_state state);

/* Frees it, once its call has returned. */
void verb_end(struct lifecycle_verb *verb, const struct fault *fault);

/*
 * The terms of its next call; and of its own request, which enters VERB_SENT as it leaves.
 * `answered` is not called if the verb has ended.
 */
struct api_terms *verb_call(struct lifecycle_verb *verb, verb_answer_fn *answered);
struct api_terms *verb_request(struct lifecycle_verb *verb, verb_answer_fn *answered);

/* A waiter for other work, which leaves if the verb ends. */
struct waiter *verb_await(struct lifecycle_verb *verb, verb_wake_fn *woken);

/* Both call `next` later: the second after a delay that grows with each of its `polls`. */
void verb_delay(struct lifecycle_verb *verb, int64_t delay_ms, verb_step_fn *next);
void verb_back_off(struct lifecycle_verb *verb, verb_step_fn *next);

/* change.c's, for a create too. The second polls until the state shows, and sends if it must. */
bool change_explain_timeout(struct lifecycle_verb *verb, struct fault *fault);
void change_advance(struct lifecycle_verb *verb);

/* create.c's. The first finds the sandbox with this name, directory or id. */
struct sandbox *lifecycle_find_namesake(struct account *account, const char *name);
struct fault lifecycle_name_taken(const char *name);

static inline bool verb_is_edit(const struct lifecycle_verb *verb) {
    return verb->edit.arguments.queue != NULL;
}

/* notes.c's: what a verb that has succeeded may cost or expose. `kind` is "copy" or "snapshot". */
void note_what_is_copied(struct sandbox *source, const char *kind, const char *name);
void note_public_preview(struct sandbox *sandbox, int port);

/* The second goes by the first, so that a destroy takes no more requests. */
void remember_snapshots(struct sandbox *sandbox, bool has_some);
void note_snapshots_left(struct sandbox *destroyed);
