/* The rows of a sandbox's ctl that are about its ports, settings and snapshots. */
#pragma once

#include "miosafs/fs/ctl.h"

/* lifecycle.c */
bool check_plain_name(const char *name, struct fault *fault);
ctl_precheck precheck_change;

/* ports.c */
ctl_check check_forward, check_publish;
ctl_run run_forward, run_unforward, run_publish, run_unpublish;

/* snapshots.c */
ctl_check check_snapshot, check_restore;
ctl_precheck precheck_snapshot, precheck_restore;
ctl_run run_snapshot, run_unsnapshot, run_restore;
