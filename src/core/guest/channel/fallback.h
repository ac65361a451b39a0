/*
 * When to give up on a sandbox's channel and use the plain path. The cause may pass, as a full disk
 * does, so the verdict expires. Each verdict lasts twice as long as the one before, since a new try
 * can delay a command. These functions read no clock, and change only the struct.
 */
#pragma once

#include "bridge.h"

#define FALLBACK_FIRST_MS 60000
#define FALLBACK_LONGEST_MS (32 * FALLBACK_FIRST_MS)
/* Attempts in a row after which a channel with no job to save gives up. */
#define ATTEMPTS_TO_OPEN 3

/* Zero it. */
struct fallback {
    bool is_unavailable;
    struct fault why; /* of the latest verdict, also once that has expired */
    int64_t given_at, lasts_ms;
    uint64_t resumes; /* the sandbox's count at that time */

    int strikes, damages;
    int64_t damaged_at;
};

/* How far a sandbox's channel has ever got. */
enum channel_proof {
    PROOF_NONE,
    PROOF_HELLO,     /* all byte values arrive from the guest */
    PROOF_SELF_TEST, /* and they arrive in the guest too */
};

/* A connection that has failed. */
struct fallback_evidence {
    enum bridge_end how;
    int code;
    enum channel_proof proof;
    bool is_opening, is_testing; /* it was no reconnect; a self-test was under way */
    bool has_one_terminal;       /* the sandbox can have no more at a time */
    int earlier_failures;
};

enum fallback_verdict {
    FALLBACK_NOT_YET,     /* try again */
    FALLBACK_NO_TERMINAL, /* the service refuses the terminal that the channel runs in */
    FALLBACK_UNAVAILABLE, /* this guest cannot have a channel */
};

/* What that failure shows, together with the earlier ones. */
enum fallback_verdict fallback_weigh(struct fallback *fallback,
                                     const struct fallback_evidence *evidence, int64_t now_ms);

/* Marks the channel as unavailable. Returns whether the cause is a new one. */
bool fallback_begin(struct fallback *fallback, const char *cause, uint64_t resumes, int64_t now_ms);

/* Lifts that once its time has passed, or its sandbox has been resumed. */
void fallback_expire(struct fallback *fallback, uint64_t resumes, int64_t now_ms);
