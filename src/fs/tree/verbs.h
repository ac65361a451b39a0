/* The rows of a sandbox's ctl that are about its ports, settings and snapshots. */
#pragma once

#include "miosafs/fs/ctl.h"

typedef bool order_check(const struct place *place, struct order *order, struct fault *fault);
typedef bool order_foresight(const struct place *place, const struct order *order,
                             struct fault *fault);
typedef void order_run(const struct place *place, const struct order *order, struct waiter *waiter);

/* lifecycle.c */
bool check_plain_name(const char *name, struct fault *fault);
order_foresight foresee_change;

/* ports.c */
order_check check_forward, check_publish;
order_run run_forward, run_unforward, run_publish, run_unpublish;

/* snapshots.c */
order_check check_snapshot, check_restore;
order_foresight foresee_snapshot, foresee_restore;
order_run run_snapshot, run_unsnapshot, run_restore;
