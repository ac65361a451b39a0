/* The whole account at once, from what is known: `.miosa/sandboxes` and `.miosa/metrics.prom`. */
#pragma once

#include "miosafs/core/account/account.h"

GBytes *fleet_text(struct account *account);

/* Refreshes the listing, costs and, with probe_all, samples. It never fails, and ends in 5 s. */
void scrape_run(struct account *account, struct waiter *waiter);
GBytes *scrape_text(struct account *account);
