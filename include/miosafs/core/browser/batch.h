/* One run of `agent-browser batch`: the shell script round it, and what that prints. */
#pragma once

#include "miosafs/base/fault.h"

#include <jansson.h>
#include <stdint.h>

/* After 30 s without an answer, agent-browser's client would send its command a second time. */
#define BROWSER_BATCH_SEC 29
#define BROWSER_DIALOG_SEC 15 /* after that, to learn whether a dialog has blocked it */
#define BROWSER_REPLY_MAX (16 * 1024 * 1024)

/* What a batch does while a dialog is open, which would block most commands. */
enum dialog_plan {
    DIALOG_STOPS_IT,
    DIALOG_LEAVES_TABS, /* `tab list` runs in its place */
    DIALOG_IS_IGNORED,
};

struct browser_batch {
    json_t *rows; /* an array of commands; empty to learn only the state */
    enum dialog_plan dialog_plan;
    bool starts_browser;
    bool is_secret; /* the rows are the script's input, and no part of it */
    char *folder;   /* of a screenshot, which follows the reply; or NULL */
};

void browser_batch_init(struct browser_batch *batch);
void browser_batch_finish(struct browser_batch *batch);

/* Adds a command, whose words end with NULL. */
void browser_batch_add(struct browser_batch *batch, ...) G_GNUC_NULL_TERMINATED;
void browser_batch_add_screenshot(struct browser_batch *batch);

/* The caller frees both. `input` is set to NULL if there is none. */
GBytes *browser_batch_script(const struct browser_batch *batch, char **input);

enum browser_state {
    BROWSER_UNKNOWN,
    BROWSER_MISSING,
    BROWSER_CLOSED,
    BROWSER_OPEN,
};
extern const char *const browser_state_names[]; /* but for the first */

/* Zero it. Nothing in it is trusted, and its pointers may be NULL. */
struct browser_reply {
    enum browser_state state; /* before the batch */
    char *version, *session;
    json_t *dialog;  /* with `type` and `message`, if one was seen open */
    json_t *results; /* an array, with an element for each row that has run */
    bool timed_out;
    GBytes *screenshot;
    char *complaint; /* why there is no state, or are no results */
};

/* It takes long for a large one, so call it off the loop. */
void browser_reply_parse(struct browser_reply *reply, GBytes *output, const char *error_output);
void browser_reply_finish(struct browser_reply *reply);

/* False unless the browser was there, or was started, and the batch has given its results. */
bool browser_reply_check(const struct browser_reply *reply, const struct browser_batch *batch,
                         struct fault *fault);

/* agent-browser's words for the first of `count` rows that has no result, and which; else NULL. */
const char *browser_reply_failure(const struct browser_reply *reply, size_t count, size_t *row);

/* A member of a row's result, borrowed; or NULL. */
json_t *browser_reply_member(const struct browser_reply *reply, size_t row, const char *key);

bool browser_fault_dialog(struct fault *fault, int code);
