/* `.miosa/metrics.prom`: the whole account at once. */
#pragma once

#include "miosafs/core/account.h"

/* Refreshes the listing and, with probe_all, the samples. Never fails; answers within 5 s. */
void survey_run(struct account *account, struct waiter *waiter);

GBytes *survey_text(struct account *account);
