/* One connection that a guest makes or has accepted, over the channel. It wakes nothing. */
#pragma once

#include "miosafs/core/guest/channel/channel.h"

#define PORT_MAX 65535
#define CONNECTIONS_MAX 1024 /* of one sandbox */

enum connection_state {
    CONNECTION_CONNECTING,
    CONNECTION_OPEN,
    CONNECTION_LINGERING, /* its owner has closed it, and what was written is still to arrive */
    CONNECTION_ENDED,
    CONNECTION_FAILED, /* it has ended without ever being open */
};

/* It has a job while it is open or lingers, and none once it has ended. `taken` <= `output->len`.
 */
struct connection {
    struct gate_pass pass;
    struct guest_socket target; /* it owns the name */
    uint64_t id;                /* its job's */
    enum connection_state state;
    struct guest_job *job;
    bool input_has_ended;
    bool output_has_ended; /* cleanly, after what is in `output` */
    struct fault fault;    /* why it has ended; its code is 0 if that was clean */

    GByteArray *output;
    size_t taken; /* of that */
    uint64_t written, dropped;

    struct waitlist connected; /* woken with the fault, if it never was */
    struct waitlist news;      /* output, or an end */
    struct waitlist drained;   /* it has room for input, or has ended */
    struct waitlist closed;    /* it is being freed; with the fault, if it never was open */
    struct waiter ending, abandoned;
    struct timer linger;
};

static inline bool connection_has_ended(const struct connection *connection) {
    return connection->state >= CONNECTION_ENDED;
}

/* NULL, with a fault, if there is no room or no channel. */
struct connection *connection_open(struct sandbox *sandbox, const struct guest_socket *target,
                                   struct fault *fault);
void connection_await(struct connection *connection, struct waiter *waiter);

/* The first lets what was written arrive, as close(2) does. The second resets it. */
void connection_close(struct connection *connection);
void connection_abort(struct connection *connection);

/* Input need not wait for the connection, but for room. */
bool connection_has_room(const struct connection *connection);
bool connection_write(struct connection *connection, const void *bytes, size_t size,
                      struct fault *fault);
void connection_end_input(struct connection *connection);

/* The output that waits, valid until the loop turns; and taking some of it. */
const void *connection_output(const struct connection *connection, size_t *size);
void connection_advance(struct connection *connection, size_t size);

/* Adds a line to `errors`. */
void connection_report(struct sandbox *sandbox, const struct guest_socket *target,
                       const struct fault *fault);
