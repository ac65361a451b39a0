/* One sandbox: what the service last said of it, and what this mount keeps for it. */
#pragma once

#include "miosafs/core/account.h"

enum sandbox_phase {
    SANDBOX_RUNNING, /* and ready */
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_CHANGING, /* starting, pausing, or in a state that we do not know */
    SANDBOX_BROKEN,
    SANDBOX_GONE,
};

/* Reference-counted. The parts that are NULL at first are made when they are first used. */
struct sandbox {
    struct account *account;
    struct api_sandbox *facts; /* never NULL */
    enum sandbox_phase phase;
    uint64_t facts_tick;
    int64_t facts_at;
    uint64_t stirred_tick; /* see sandbox_stir */
    char *directory;       /* use sandbox_directory */
    struct timer forget_timer;
    bool forgotten;
    bool was_destroyed; /* by this mount: a listing that lags does not bring it back */
    int falling_asleep; /* pauses and stops that this mount has under way */

    struct api_call *refresh;
    uint64_t refresh_tick;
    struct waitlist refreshed;
    struct waitlist phase_changed;

    struct error_log errors;
    struct env *env;
    struct metrics *metrics;
    struct terminals *terminals;
    GHashTable *commands;
};

struct sandbox *sandbox_create(struct account *account, struct api_sandbox *facts, uint64_t asked);
struct sandbox *sandbox_ref(struct sandbox *sandbox);
void sandbox_unref(struct sandbox *sandbox);

/* Takes `facts`, and ignores them if newer ones are known. */
void sandbox_learn(struct sandbox *sandbox, struct api_sandbox *facts, uint64_t asked);

/* Unlists it. Newer facts can still bring it back, for a minute. */
void sandbox_learn_gone(struct sandbox *sandbox, uint64_t asked);

/* This mount has just changed it: what is known, and any answer on its way, is out of date. */
void sandbox_distrust_facts(struct sandbox *sandbox);

/* This mount has reason to think that the guest's files have changed: no listing is fresh. */
void sandbox_stir(struct sandbox *sandbox);

/* Ends its terminals and commands. */
void sandbox_end_sessions(struct sandbox *sandbox);

/* Asks the service again, unless it answered within `max_age_ms`. Being gone is no fault. */
void sandbox_refresh(struct sandbox *sandbox, int64_t max_age_ms, bool reserved,
                     struct waiter *waiter);

/* An exec or a file call wakes a sleeping sandbox, so those that nobody asked for check this. */
#define SEEN_RUNNING_MS 2000
#define SEEN_RUNNING_REFRESH_MS 1500

/* By what is known now. If not, `fault` is EHOSTDOWN or ENOENT. */
bool sandbox_is_running(const struct sandbox *sandbox, struct fault *fault);

const char *sandbox_directory(struct sandbox *sandbox);
const char *sandbox_state(const struct sandbox *sandbox);
int64_t sandbox_time_left_ms(const struct sandbox *sandbox); /* negative: unknown */
struct env *sandbox_env(struct sandbox *sandbox);

/* Adds a line to its `errors` and to the mount's. `path` is relative to its directory. */
void sandbox_report(struct sandbox *sandbox, const char *path, const struct fault *fault);

GBytes *sandbox_status_text(struct sandbox *sandbox);
GBytes *sandbox_status_json(const struct sandbox *sandbox);
