/*
 * An edit is a verb that changes a sandbox's settings, previews or snapshots. What the service
 * shows afterwards decides whether it has worked, and not the reply, which may be lost.
 */
#pragma once

#include "verb.h"

void edit_start(struct sandbox *sandbox, const struct edit_arguments *arguments,
                struct waiter *waiter);

/* As verb_call and verb_request, but a failure ends the verb, unless the request may have acted. */
const struct api_terms *edit_read(struct lifecycle_verb *verb, verb_answer_fn *answered);
const struct api_terms *edit_request(struct lifecycle_verb *verb, verb_answer_fn *answered);

/* The result does not show. It calls `read` again for 1.5 s, and then fails with `cause`. */
void edit_verify_again(struct lifecycle_verb *verb, verb_step_fn *read, const char *cause);

/* Goes on only if the sandbox is seen running, as the request might wake it. */
void edit_if_running(struct lifecycle_verb *verb, verb_step_fn *next);
