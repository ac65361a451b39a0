/* A service and a guest that a test plays, call by call, for an account with one sandbox. */
#pragma once

#include "miosafs/core/account/sandbox.h"

extern struct account *account;
extern struct sandbox *box; /* running and persistent, as of just now */

/* For .init and .fini. */
void stand_in_start(void);
void stand_in_stop(void);

/* How a call ended, for its caller. */
struct outcome_seen {
    struct waiter waiter;
    int wakes, code;
};
struct waiter *watch(struct outcome_seen *seen);

/* As if the mount had heard nothing of the sandbox for that long. */
void age_facts(int64_t age_ms);
void learn_state(const char *state);

/* The names of the calls that wait for an answer, with spaces between. */
const char *pending_calls(void);

/* Each runs the loop until there is a call, which must have that name, and answers it. */
void answer(const char *name, const char *state); /* NULL: the sandbox is not in the reply */
void refuse(const char *name, int code, long http_status, bool may_have_acted);

/* The oldest call's request leaves, and stays unanswered. */
void send_only(const char *name);

/* Runs the loop until that many terminals and commands have been started in the guest. */
void await_starts(int count);
int starts_so_far(void);
