/*
 * Rows that check a control before a verb acts on it. agent-browser reports success for much that
 * it has not done, and for some that it has done to another control.
 */
#pragma once

#include "miosafs/core/browser/batch.h"

#define CONTROL_IS_STALE "the page has changed, or never had that ref"

/* Each is the JavaScript that one verb needs. */
extern const char control_clicks[], control_fills[], control_types[], control_selects[],
    control_checks[], control_unchecks[];

/* `control` is a ref with its @, from the `page` that left `mark`; or a selector. */
void control_add_check(struct browser_batch *batch, const char *control, uint64_t mark,
                       const char *need, const char *text);

/* After `fill`, which only empties a field for a date or the like. */
void control_add_value(struct browser_batch *batch, const char *text);

/* The reason in the error of one of these rows, or NULL. The caller frees it. */
char *control_objection(const char *error);
