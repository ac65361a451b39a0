/* What one open has written, and how much of that is committed. It touches no disk. */
#pragma once

#include "vars.h"

/* What the commits so far did, in order to undo them. */
struct env_undo {
    struct env_journal *settled;   /* by complete statements, and by the replacement */
    struct env_journal *tentative; /* by the tail, which later writes may extend */
};

struct env_draft {
    GString *input;
    struct env_cursor cursor; /* the input from here on is the tail */
    GPtrArray *statements;    /* the complete ones */
    GPtrArray *tail;          /* as of the last env_draft_parse_tail */
    bool replaces;

    unsigned committed; /* how many of the statements */
    bool has_replaced;
    struct env_undo undo;
};

void env_draft_init(struct env_draft *draft, bool replaces);
void env_draft_finish(struct env_draft *draft);

/* Takes more input, and checks the statements that it completes. */
bool env_draft_append(struct env_draft *draft, GBytes *bytes, struct fault *fault);

/* Starts over as a replacement, with at most `size` bytes of the input. */
bool env_draft_truncate(struct env_draft *draft, size_t size, struct fault *fault);

/* An invalid tail counts as empty. */
bool env_draft_parse_tail(struct env_draft *draft, struct fault *fault);

bool env_draft_must_replace(const struct env_draft *draft);

/*
 * Applies what is not yet committed to `vars`, or fails with EFBIG. The draft is unchanged: `undo`
 * gets what it would then be, to be passed to env_draft_mark_committed or env_undo_finish.
 */
bool env_draft_apply(const struct env_draft *draft, struct env_vars *vars, struct env_undo *undo,
                     struct fault *fault);
void env_draft_mark_committed(struct env_draft *draft, struct env_undo *undo);
void env_undo_finish(struct env_undo *undo);

bool env_draft_has_commits(const struct env_draft *draft);

/* Takes the commits back out of `vars`; all of the input is then uncommitted again. */
void env_draft_revert(struct env_draft *draft, struct env_vars *vars);

/* One paste must not push everything else out of `errors`. */
#define ENV_NOTE_LIMIT 8

/*
 * An array of `struct fault`, at most ENV_NOTE_LIMIT and one that says that there are more.
 * `statements` are those that led from `before` to `after`.
 */
GArray *env_advise(const struct env_vars *before, const struct env_vars *after,
                   const GPtrArray *statements);
