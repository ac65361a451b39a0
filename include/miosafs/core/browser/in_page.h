/*
 * The JavaScript that the mount runs in a page, as rows of a batch. None awaits a promise, which a
 * navigation would reject, and a page without scripts would never settle.
 */
#pragma once

#include "miosafs/core/browser/batch.h"

/* The refs of the last `page`. Zero it. */
struct browser_refs {
    uint64_t mark;     /* which that read has left in the page */
    GHashTable *names; /* each ref, and whether another has the same role and name */
};

/* Waits for a form that is being sent, and for a moment for a new page to be parsed. */
void in_page_await_ready(struct browser_batch *batch);

/* Before a snapshot. */
void in_page_leave_mark(struct browser_batch *batch, uint64_t mark);

/* After it. The result has `url`, `title`, `loading`, and `marked` if it is the same page. */
void in_page_describe(struct browser_batch *batch, uint64_t mark);

void in_page_get_text(struct browser_batch *batch);
void in_page_await_text(struct browser_batch *batch, const char *text);

/* The result is JSON in a string. */
void in_page_evaluate(struct browser_batch *batch, const char *script);

/* These fail if `ref` may mean something else by now; and if `select` has not chosen `option`. */
void in_page_check_ref(struct browser_batch *batch, const struct browser_refs *refs,
                       const char *ref);
void in_page_check_option(struct browser_batch *batch, const char *option);

/* Whether one of those two has failed for that reason. */
bool in_page_has_objected(const char *error);
