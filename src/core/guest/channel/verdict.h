/*
 * Whether a sandbox can have a channel. Any cause may pass, as a full disk or a bad minute does, so
 * a verdict that it cannot expires. Each lasts twice as long as the one before, as a try can cost a
 * command its time.
 */
#pragma once

#include "bridge.h"

#define VERDICT_FIRST_MS 60000
#define VERDICT_LONGEST_MS (32 * VERDICT_FIRST_MS)

/* Zero it. */
struct channel_verdict {
    bool is_unavailable;
    struct fault why; /* of the latest, also once it has expired */
    int64_t given_at, lasts_ms;
    uint64_t resumes; /* the sandbox's count then */

    int strikes, damages;
    int64_t damaged_at;
};

/* How a connection ended, and how far the channel had got. */
struct verdict_evidence {
    enum bridge_end how;
    bool is_opening;  /* this is no reconnect */
    bool is_answered; /* a hello has come at some time, and no self-test is waiting */
    bool is_proven;
};

/* Whether that, with the earlier ones, shows that there can be no channel. */
bool verdict_weigh(struct channel_verdict *verdict, const struct verdict_evidence *evidence,
                   int64_t now_ms);

/* Returns whether the cause is a new one. */
bool verdict_give(struct channel_verdict *verdict, const char *cause, uint64_t resumes,
                  int64_t now_ms);

/* Lifts one whose time has passed, or whose sandbox has been resumed since. */
void verdict_review(struct channel_verdict *verdict, uint64_t resumes, int64_t now_ms);
