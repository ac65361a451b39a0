/* Sees to it that every remote terminal is deleted, and every abandoned command is killed. */
#pragma once

#include "miosafs/core/ledger.h"
#include "miosafs/core/sandbox.h"

/* Something alive on the service. It ends in remote_reap or remote_forget. */
struct remote;

struct reaper *reaper_create(struct account *account);

/* Reaps what crashed mounts of this account left. Call it once the account is listed. */
void reaper_recover(struct reaper *reaper);

size_t reaper_backlog(const struct reaper *reaper);

/* The mount is ending: tries what is waiting once more, now. */
void reaper_hurry(struct reaper *reaper);

/* After api_stop. What is not reaped stays in the ledger. */
void reaper_stop(struct reaper *reaper);
void reaper_destroy(struct reaper *reaper);

struct remote *remote_track(struct sandbox *sandbox, enum remote_kind kind, const char *id);

/* Retries until it is gone. `waiter`, if any, gets the first attempt's outcome. Accepts NULL. */
void remote_reap(struct remote *remote, struct waiter *waiter);

/* It ended by itself. Accepts NULL. */
void remote_forget(struct remote *remote);
