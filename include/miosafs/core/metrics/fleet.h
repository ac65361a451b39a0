/* `.miosa/sandboxes`: the account in one table, from what is known. */
#pragma once

#include "miosafs/core/account/account.h"

GBytes *fleet_text(struct account *account);
