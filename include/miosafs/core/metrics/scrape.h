/* `.miosa/metrics.prom`: the whole account at once. */
#pragma once

#include "miosafs/core/account/account.h"

/* Refreshes the listing, costs and, with probe_all, samples. It never fails, and ends in 5 s. */
void scrape_run(struct account *account, struct waiter *waiter);

GBytes *scrape_text(struct account *account);
