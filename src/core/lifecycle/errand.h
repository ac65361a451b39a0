/*
 * A verb that is done by looking, changing and looking again: what the service shows decides, and
 * not its reply to the change, which may be lost. settings.c, previews.c and snapshots.c have them.
 */
#pragma once

#include "miosafs/core/lifecycle/lifecycle.h"

struct errand;
typedef void errand_step(struct errand *errand);
typedef void errand_answer(struct errand *errand, struct api_result *result);

struct errand_order {
    errand_step *begin;
    const char *lane; /* those of one lane and sandbox take turns */
    const char *words[2];
    int64_t number;
    bool is_on;
    bool undoes; /* it ends a bill or an exposure, so unmounting waits for it */
};

enum errand_role {
    ERRAND_LOOK,
    ERRAND_GLANCE,
    ERRAND_CHANGE,
};

struct errand {
    struct errand_order order; /* it owns the words */
    struct sandbox *sandbox;
    struct api *api;
    const char *id; /* the sandbox's */

    struct api_call *call; /* assign each call to this */
    struct waiter step;    /* for other work */
    int sends, polls;
    struct fault refusal; /* of the latest change; its code is 0 if that was accepted */
    bool may_have_acted, has_created, was_seen_running;
    uint64_t asked;
    char *key; /* for idempotency; the same again after an outcome that is unknown */
    char subject[256], subject_id[API_ID_MAX + 1];

    /* errand.c's own. */
    struct api_terms terms;
    errand_answer *answered;
    errand_step *next;
    enum errand_role role;
    bool holds_account, is_settled, has_begun, has_ended;
    struct waitlist done;
    struct waiter closing;
    struct timer deadline, pause;
    GList link;
};

/* A writer that a signal interrupted, and that comes back with the same order, joins its errand. */
void errand_start(struct sandbox *sandbox, const struct errand_order *order, struct waiter *waiter);
void errand_end(struct errand *errand, const struct fault *fault);

/* The terms of a look, whose failure ends the errand; and of one that may fail. */
const struct api_terms *errand_look(struct errand *errand, errand_answer *answered);
const struct api_terms *errand_glance(struct errand *errand, errand_answer *answered);

/* The terms of a change. A refusal that leaves no doubt ends the errand. */
const struct api_terms *errand_change(struct errand *errand, errand_answer *answered);

/* As for one that `undoes`, from now on. */
void errand_outlast_unmount(struct errand *errand);

/* After a delay that grows each time. */
void errand_later(struct errand *errand, errand_step *next);

/* For a change that does not show: it looks again for 1.5 s, and then fails. */
void errand_doubt(struct errand *errand, errand_step *look, const char *cause);

/* Goes on only if the sandbox is seen running, as the change might wake it. */
void errand_if_running(struct errand *errand, errand_step *next);
