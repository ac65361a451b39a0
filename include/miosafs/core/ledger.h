/*
 * The record of remote terminals and commands that are alive, for the mount that follows a crash.
 *
 * STATE_DIR/live/MOUNT/ holds one key file for each. A running mount keeps its directory locked.
 */
#pragma once

#include "miosafs/base/fault.h"

enum remote_kind {
    REMOTE_TERMINAL,
    REMOTE_COMMAND
};

struct ledger_entry {
    enum remote_kind kind;
    const char *sandbox_id;
    const char *id; /* a terminal's session id, or a command's token */
};

struct ledger;

/* Touches no disk until it is used. */
struct ledger *ledger_create(const char *state_dir);

/* Records that are still there stay for the next mount. */
void ledger_destroy(struct ledger *ledger);

/* Returns the record's path, to unlink and free; NULL on failure. */
char *ledger_add(struct ledger *ledger, const struct ledger_entry *entry, struct fault *fault);

/*
 * Offers each record that a dead mount left. If `claim` returns true, it has recorded the entry
 * anew and the old record goes. Others may be another account's, and stay for 30 days.
 */
void ledger_recover(struct ledger *ledger,
                    bool (*claim)(void *context, const struct ledger_entry *entry), void *context);
