/* What sandboxes and the account cost, in the service's own figures. None of it is activity. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* Asks, unless it did so within 3 s. A service that has no such figures is no fault. */
void usage_refresh(struct sandbox *sandbox, struct waiter *waiter);

/* NULL before the first answer. The caller unrefs it. */
GBytes *usage_text(const struct sandbox *sandbox);

/* What is known and recent enough for a sum or a scrape; the rest is NAN. */
struct api_usage usage_of(const struct sandbox *sandbox);
struct api_usage usage_of_account(struct account *account);

/* Renews those, of all sandboxes or of the running, from spare rate budget. It never fails. */
void usage_renew(struct account *account, bool wants_all, struct waiter *waiter);

/* Keeps them renewed from now on. */
void usage_watch_all(struct account *account);

/* `.miosa/usage`; the first notes a sum that is left out. */
void usage_refresh_account(struct account *account, struct waiter *waiter);
GBytes *usage_account_text(struct account *account);
