/* `forward`, and the table `ports`. */
#pragma once

#include "miosafs/core/account/sandbox.h"

enum forward_users {
    FORWARD_OWNER, /* this process's user, and root */
    FORWARD_ANY,
};

struct forwarded_port {
    int port, local;
    enum forward_users users;
};

/* Listens on this machine's loopback. A `local` of 0 is any free port. */
bool forward_add(struct sandbox *sandbox, struct forwarded_port wanted, struct fault *fault);

/* Its connections go on. */
void forward_remove(struct sandbox *sandbox, int port);

/* It asks only a running sandbox what listens. */
void ports_list(struct sandbox *sandbox, bool may_ask_guest, struct bytes_waiter *waiter);
