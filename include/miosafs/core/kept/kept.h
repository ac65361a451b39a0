/* Finding the terminals and commands that other mounts have kept, and giving them directories. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* From state_dir, asking no guest. Call it once the account is listed. */
void kept_restore(struct account *account);

/* Takes over the timeouts that earlier mounts raised. It asks only about those sandboxes. */
void kept_recover_timeouts(struct account *account);

/* From the guest, which it does not wake. */
void kept_adopt(struct sandbox *sandbox, struct waiter *waiter);

/* Connects to a new copy, whose holder then ends the jobs that came with its source's memory. */
void kept_end_copied_jobs(struct sandbox *copy);
