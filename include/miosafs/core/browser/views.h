/* What is read from the browser: for each file, its rows in a batch, and its text. */
#pragma once

#include "miosafs/core/browser/batch.h"

#define BROWSER_PAGE_TEXT_MAX (32 * 1024)
#define BROWSER_PAGE_MAX (BROWSER_PAGE_TEXT_MAX + 16 * 1024) /* with its header */

/* One read. Set the first three fields, and zero the rest. */
struct browser_reading {
    char *last_error; /* or NULL */
    uint64_t mark;    /* for a snapshot */
    GString *text;
    bool shows_refs;
    bool was_disturbed; /* by a navigation or a dialog: it has failed, and may be tried again */
};

struct browser_view {
    const char *name;
    enum dialog_plan dialog_plan;
    void (*add_rows)(struct browser_batch *batch, uint64_t mark);
    bool (*render)(struct browser_reading *reading, const struct browser_reply *reply,
                   struct fault *fault);
};

/* It ends with a row that has no name. */
extern const struct browser_view browser_views[];

/* Adds to `text`. */
bool browser_view_render(const struct browser_view *view, struct browser_reading *reading,
                         const struct browser_batch *batch, const struct browser_reply *reply,
                         struct fault *fault);

/* The text of `status` for a sandbox that sleeps, and of `eval` for the result of a script. */
void browser_render_asleep(struct browser_reading *reading);
void browser_render_value(GString *out, const json_t *result);
