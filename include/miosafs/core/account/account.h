/* What one mount knows of an account: its sandboxes, by id and by directory name. */
#pragma once

#include "miosafs/api/calls.h"
#include "miosafs/base/part.h"
#include "miosafs/base/timer.h"
#include "miosafs/base/waitlist.h"
#include "miosafs/core/account/errors.h"

/* Older facts are asked for again. With the kernel's cache of 1 s, a change shows within 5 s. */
#define FACTS_FRESH_MS 3000

struct sandbox;

struct moment {
    uint64_t tick; /* the account's; 0: never */
    int64_t at;
};

enum channel_mode {
    CHANNEL_AUTO,
    CHANNEL_REQUIRE,
    CHANNEL_OFF
};

struct account_settings {
    const char *state_dir; /* absolute, and it exists */
    const char *server;    /* for `.miosa/status` */
    int64_t timeout_ms, lifecycle_timeout_ms, metrics_ttl_ms, keepalive_ms, reconnect_ms;
    int64_t linger_ms;
    enum channel_mode channel;
    size_t scrollback;
    bool probe_all, watch_all, write_behind;

    /* Given from above: the back ends, and who cleans up what they leave alive. */
    const struct guest_backends *backends;
    struct remote *(*track_remote)(struct sandbox *sandbox, unsigned kind, const char *id);
    void (*end_copied_jobs)(struct sandbox *copy); /* optional */
};

struct account {
    struct api *api;
    struct account_settings settings;
    struct error_log errors;

    GHashTable *by_id;   /* holds a reference to each; includes those gone for under a minute */
    GHashTable *by_name; /* derived; NULL when it must be worked out again */
    uint64_t ticks;      /* orders questions, so that an old answer never replaces a newer one */

    struct listing *listing; /* under way, or NULL */
    int64_t listed_at;
    int listed_pages;
    int64_t spot_checked_at;
    int whole_watches; /* while there is one, the listing is kept fresh */
    GQueue event_readers;

    GData *parts;
    size_t terminal_count, command_count, feed_count, pending_cleanups;

    enum {
        ACCOUNT_OPEN,
        ACCOUNT_CLOSING,
        ACCOUNT_STOPPED
    } state;
    struct waitlist state_changed;
    int holds;
    struct waitlist settled;
    struct timer close_timer;
};

struct account *account_create(struct api *api, const struct account_settings *settings);

/* Ends every terminal and command. Wakes `waiter` when the service has heard, or on time-out. */
void account_close(struct account *account, struct waiter *waiter);

/* After account_close and api_stop: lets go of all timers, so that the loop can run dry. */
void account_stop(struct account *account);
void account_destroy(struct account *account);

/* False, with ESHUTDOWN, once account_close has begun: nothing new may start. */
bool account_is_open(const struct account *account, struct fault *fault);

/* Work that account_close must wait for holds the account while it runs. */
void account_hold(struct account *account);
void account_release(struct account *account);

/* As part_get_zeroed, for a part whose `on_closing` is called at account_close and account_stop. */
void *account_get_part(struct account *account, const char *name, size_t size,
                       void (*on_closing)(void *part));

/* Adds a line to `.miosa/errors`. `path` is relative to the mount. */
void account_report(struct account *account, const char *path, const struct fault *fault);

/* Lists the account again, unless that was done within `max_age_ms`. `waiter` may be NULL. */
void account_refresh(struct account *account, int64_t max_age_ms, bool reserved,
                     struct waiter *waiter);

/*
 * Brings what is known about a directory name up to date, as far as a lookup can wait: the kernel
 * holds a lock meanwhile. Fails only for a name that is not known.
 */
void account_confirm_name(struct account *account, const char *name, struct waiter *waiter);

/* Borrowed, or NULL. Both also find a sandbox that has been gone for under a minute. */
struct sandbox *account_find_name(struct account *account, const char *name);
struct sandbox *account_find_id(const struct account *account, const char *id);

/* Those that exist, borrowed, sorted by directory name. The caller unrefs the array. */
GPtrArray *account_sandboxes(struct account *account);

/* Takes `facts`, the answer to a question asked at tick `asked`. Returns the sandbox, borrowed. */
struct sandbox *account_learn(struct account *account, struct api_sandbox *facts, uint64_t asked);
void account_learn_all(struct account *account, struct api_sandbox **rows, size_t count,
                       uint64_t asked);

GBytes *account_status_text(struct account *account);

/* Whether a sandbox of this name gets a directory of the same name. */
bool name_fits_directory(const char *name);
