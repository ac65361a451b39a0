/* The holder's jobs with no process behind them. Link with --wrap=spawn_run,--wrap=spawn_drain. */
#pragma once

#include "miosafs/guest/job.h"

/* The other ends of the newest job's pipes, which do not block. */
extern int rig_input, rig_outputs[2];

/* Whether the newest job could still have been waiting for input when it was last killed. */
extern bool rig_was_killed_with_input_open;

/* The newest job; it must be among its client's `ready`, as after a start. */
struct job *rig_job(struct job_client *client);

/* What the loop would do if that were due. */
void rig_serve(struct fd_watch *watch);
void rig_ring(struct alarm *alarm);

void rig_close_ends(void);
