/* What is written to the browser: its verbs, their syntax, and their rows in a batch. */
#pragma once

#include "miosafs/core/browser/batch.h"

/* What a verb acts on, and so what must be ready for it. */
enum verb_object {
    ON_PAGE,
    ON_TAB, /* it must work on a page that is stuck */
    ON_DIALOG,
    ON_BROWSER,
};

struct browser_step;

struct browser_verb {
    const char *name, *usage, *summary;
    enum verb_object object;
    bool is_secret;

    /* Takes the rest of the line. Without it, the verb has no argument. */
    bool (*parse)(struct browser_step *step, const char *rest);

    /* Without it, the row is the name and the arguments. */
    void (*add_rows)(const struct browser_step *step, struct browser_batch *batch);

    const char *need; /* of its control, if it has one; see controls.h */
};

/* It ends with a row that has no name. */
extern const struct browser_verb browser_verbs[];

struct browser_step {
    const struct browser_verb *verb;
    char *control; /* a ref with its @, or a selector; or NULL */
    char *text;    /* or NULL */

    /* In its batch, the first of its own rows, and the one after the last. */
    size_t first_row, end_row;
};

/*
 * Each gives an array of steps, which the caller unrefs, or NULL with EINVAL. Lines are UTF-8,
 * without their ends and leading blanks. A URL has at least one. No fault quotes them.
 */
GArray *browser_steps_of_lines(char *const *lines, struct fault *fault);
GArray *browser_steps_of_url(char *const *lines, struct fault *fault);
GArray *browser_steps_of_script(const void *bytes, size_t size, struct fault *fault);

/* Their refs are those of the `page` that left `mark`. */
void browser_steps_plan(GArray *steps, uint64_t mark, struct browser_batch *batch);

/* Whether all were done. */
bool browser_steps_judge(const GArray *steps, const struct browser_batch *batch,
                         const struct browser_reply *reply, struct fault *fault);
