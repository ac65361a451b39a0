/* One connection to a port in a guest, over the channel. It wakes nothing. */
#pragma once

#include "miosafs/core/guest/guest.h"

#define PORT_MAX 65535
#define CONNECTIONS_MAX 1024 /* of one sandbox */

struct connection {
    struct gate_pass pass;
    int port;
    struct guest_job *job;
    bool is_connected, is_abandoned, input_has_ended;
    bool output_has_ended; /* in order, after what is in `output` */
    bool has_ended;
    struct fault fault; /* why it has ended; its code is 0 if that was in order */

    GByteArray *output;
    size_t taken; /* of that */
    uint64_t written, dropped;

    struct waitlist connected; /* woken with the fault, if it never was */
    struct waitlist news;      /* output, or an end */
    struct waitlist drained;   /* it has room for input, or has ended */
    struct waiter ending;
    struct timer linger;
};

/* NULL, with a fault, if there is no room or no channel. */
struct connection *connection_open(struct sandbox *sandbox, int port, struct fault *fault);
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
void connection_report(struct sandbox *sandbox, int port, const struct fault *fault);
