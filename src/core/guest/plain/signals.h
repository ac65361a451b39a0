/* A signal for a command's process group: one more exec, which wakes nothing. */
#pragma once

#include "miosafs/core/account/sandbox.h"

void plain_send_signal(struct sandbox *sandbox, const char *token, int number,
                       struct waiter *waiter);
