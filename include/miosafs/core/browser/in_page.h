/*
 * The JavaScript that the mount runs in a page, as rows of a batch. None of its own awaits a
 * promise, which a navigation would reject, and a page without scripts would never settle.
 */
#pragma once

#include "miosafs/core/browser/batch.h"

/* The history's entry changes with pushState, and stays with replaceState, as in a search field. */
#define JS_ENTRY "self.navigation?.currentEntry?.key"
#define JS_IS_MARKED "(m.mark === t && m.entry == " JS_ENTRY ")"

/* `body` is that of a function of `m`, our state in the page, and of the text `t`. */
void in_page_run(struct browser_batch *batch, const char *body, const char *text);

/* Waits for a form that is being sent, and for a moment for a new page to be parsed. */
void in_page_await_ready(struct browser_batch *batch);

/* Before a snapshot, whose refs hold for as long as the page has this mark. */
void in_page_leave_mark(struct browser_batch *batch, uint64_t mark);

/* After it. The result has `url`, `title`, `loading`, and `marked` if it is the same page. */
void in_page_describe(struct browser_batch *batch, uint64_t mark);

void in_page_get_text(struct browser_batch *batch);
void in_page_await_text(struct browser_batch *batch, const char *text);

/* The result is JSON in a string. */
void in_page_evaluate(struct browser_batch *batch, const char *script);
