/* `forward`, and the table `ports`. */
#pragma once

#include "miosafs/core/account/sandbox.h"

/* Listens on this machine's loopback, for this process's user. A `local` of 0 is any free port. */
bool forward_add(struct sandbox *sandbox, int port, int local, struct fault *fault);

/* Its connections go on. */
void forward_remove(struct sandbox *sandbox, int port);

/* It asks only a running sandbox what listens. */
void ports_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter);
