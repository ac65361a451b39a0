/* Taking over the timeouts that earlier mounts have raised for kept commands. */
#pragma once

#include "miosafs/core/account/account.h"

/* Call it once the account is listed. It asks only about sandboxes that have a record. */
void recover_timeouts(struct account *account);
