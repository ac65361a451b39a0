/* One sandbox: what the service last said of it, and what this mount keeps for it. */
#pragma once

#include "miosafs/core/account/account.h"

enum sandbox_phase {
    SANDBOX_RUNNING, /* and ready */
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_CHANGING, /* starting, pausing, or in a state that we do not know */
    SANDBOX_BROKEN,
    SANDBOX_GONE,
};

/* What differs between the runtimes that sandboxes run on. */
struct runtime_traits {
    size_t exec_size_max;
    int64_t exec_timeout_max_sec;
    bool exec_kills_processes;     /* at its end, all that are not listed as survivors */
    bool has_one_terminal;         /* for each sandbox, in place of the organization's limit */
    bool ignores_terminal_command; /* where this is false, it may still */
};

/* Reference-counted. */
struct sandbox {
    struct account *account;
    struct api_sandbox *facts; /* never NULL */
    enum sandbox_phase phase;
    uint64_t facts_tick, found_tick; /* the second is of the first that this mount heard of it */
    int64_t facts_at;
    uint64_t changes;                /* counts its phases, and this mount's changes to it */
    uint64_t resumes;                /* the times that it began to run, or was told to */
    uint64_t files_expired_ticks[2]; /* for each tree; see sandbox_expire_files */
    uint64_t output_tick;            /* of the latest output from its guest */
    char *directory;                 /* use sandbox_directory */
    struct timer forget_timer;
    bool forgotten;
    bool has_open_channel; /* which shows that it runs */
    bool was_made_here;    /* by a verb of this mount */
    bool was_destroyed;    /* by this mount: a listing that lags does not bring it back */
    int falling_asleep;    /* pauses and stops that this mount has under way */

    struct api_call *refresh;
    uint64_t refresh_tick;
    bool refresh_is_reserved;
    struct waiter relisted; /* after a 404 that may not be the service's */
    struct fault *doubtful_404;
    struct waitlist refreshed;
    struct waitlist phase_changed;

    struct error_log errors;
    struct env *env; /* NULL until it is used */
    GData *parts;
    struct waitlist sessions; /* its terminals and commands, woken when they must end */
};

struct sandbox *sandbox_create(struct account *account, struct api_sandbox *facts, uint64_t asked);
struct sandbox *sandbox_ref(struct sandbox *sandbox);
void sandbox_unref(struct sandbox *sandbox);
void sandbox_announce_created(struct sandbox *sandbox);

/* Takes `facts`, and ignores them if newer ones are known. */
void sandbox_learn(struct sandbox *sandbox, struct api_sandbox *facts, uint64_t asked);

/* Unlists it. Newer facts can still bring it back, for a minute. */
void sandbox_learn_gone(struct sandbox *sandbox, uint64_t asked);

/* This mount has just changed it: what is known, and any answer on its way, is out of date. */
void sandbox_distrust_facts(struct sandbox *sandbox);

/* This mount has reason to think that the guest's files have changed: no listing is fresh
 * unless the guest reports its changes. */
void sandbox_expire_files(struct sandbox *sandbox);
void sandbox_note_output(struct sandbox *sandbox);

/* Asks the service again, unless it answered within `max_age_ms`. Being gone is no fault. */
void sandbox_refresh(struct sandbox *sandbox, int64_t max_age_ms, bool reserved,
                     struct waiter *waiter);

/* Lets a refresh that is under way use the rate budget's reserve. */
void sandbox_promote_refresh(struct sandbox *sandbox);

/* Why a refresh has not finished. */
void sandbox_explain_delay(const struct sandbox *sandbox, struct fault *fault);

/* By what is known now. If not, `fault` is EHOSTDOWN or ENOENT. */
bool sandbox_is_running(const struct sandbox *sandbox, struct fault *fault);

/* False once it is gone, or the mount is ending. One that sleeps takes work. */
bool sandbox_takes_work(const struct sandbox *sandbox, struct fault *fault);

/* For work that began `age_ms` ago, and was lost as the sandbox ceased to run. */
void sandbox_explain_end(const struct sandbox *sandbox, int64_t age_ms, struct fault *fault);

const struct runtime_traits *sandbox_runtime(const struct sandbox *sandbox);
bool sandbox_runs_soma(const struct sandbox *sandbox);
bool sandbox_is_local(const struct sandbox *sandbox);

/* Whether its disk outlasts a stop. Unless the service says otherwise, it does. */
bool sandbox_is_persistent(const struct sandbox *sandbox);

/*
 * Whether its open channel may stand in for fresh facts. Not for long: it shows no rename, and may
 * have died while this machine slept.
 */
bool sandbox_is_proven_by_channel(const struct sandbox *sandbox);

const char *sandbox_directory(struct sandbox *sandbox);
const char *sandbox_state(const struct sandbox *sandbox);
int64_t sandbox_time_left_ms(const struct sandbox *sandbox); /* negative: unknown */

/* How long it runs after its last activity; negative if that is unknown, or for ever. */
int64_t sandbox_idle_limit_sec(const struct sandbox *sandbox);
struct env *sandbox_env(struct sandbox *sandbox);

/* Adds a line to its `errors` and to the mount's. `path` is relative to its directory. */
void sandbox_report(struct sandbox *sandbox, const char *path, const struct fault *fault);

/* The same for a failure that no caller hears of. It stays in `status` until the next verb. */
void sandbox_report_late(struct sandbox *sandbox, const char *path, const struct fault *fault);
void sandbox_clear_last_error(struct sandbox *sandbox);

/* The lines of `status` that the service gives. */
void sandbox_append_status(const struct sandbox *sandbox, GString *out);
GBytes *sandbox_status_json(const struct sandbox *sandbox);
