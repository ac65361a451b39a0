/*
 * A terminal's answers to the questions that arrive while `data` has no reader. An answer is input,
 * and keeps the sandbox awake, so they come out of an allowance that only the user renews.
 */
#pragma once

#include "miosafs/core/vt/questions.h"

#define ANSWERS_MAX 1000
#define ANSWERS_MINUTES 10

/* Zero it, and renew it. */
struct answers {
    struct question_finder finder;
    GArray *waiting; /* of struct question, or NULL */
    unsigned left;
    int64_t expires_at;
    bool refused; /* a question has been, since the renewal */
};

void answers_finish(struct answers *answers);

/* The user has typed, or has looked. Questions that were refused are dropped by typing. */
void answers_renew(struct answers *answers, bool by_typing, int64_t now_ms);

/*
 * Follows the output. A refused question waits for a renewal until more output shows that its
 * program has gone on. Returns false at the first refusal since the renewal.
 */
bool answers_follow(struct answers *answers, const char *output, size_t size, bool has_reader,
                    int64_t now_ms);

bool answers_are_due(const struct answers *answers);

/* The questions that are due, for the caller to answer and unref; or NULL. */
GArray *answers_take(struct answers *answers);
