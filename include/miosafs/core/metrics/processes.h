/* `processes`: what runs in a sandbox. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* Gives the table; only its header if the sandbox sleeps, or there is no list. It wakes nothing. */
void processes_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter);
