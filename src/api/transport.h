/* curl's multi interface on the libuv loop. */
#pragma once

#include "miosafs/base/waitlist.h"

#include <curl/curl.h>

struct transport;

/* Set `easy` and `finished`. The transfer is off the transport when `finished` is called. */
struct transfer {
    CURL *easy;
    void (*finished)(struct transfer *transfer, CURLcode code);
    struct transport *transport;
    struct waiter turn;
    bool running, connecting;
};

struct transport *transport_create(void);
void transport_destroy(struct transport *transport);

void transfer_start(struct transport *transport, struct transfer *transfer);

/* Tells the transport that the transfer has its connection, so that another may begin one. */
void transfer_connected(struct transfer *transfer);

/* Not from inside a curl callback. */
void transfer_stop(struct transfer *transfer);
