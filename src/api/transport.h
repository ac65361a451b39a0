/* curl's multi interface on the libuv loop. */
#pragma once

#include "miosafs/base/waitlist.h"

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

struct transport;

/* Set `prepare` and `finished`. The transfer is off the transport when `finished` is called. */
struct transfer {
    CURL *easy; /* made when its turn comes, so that a long queue costs little */
    void (*prepare)(struct transfer *transfer);
    void (*finished)(struct transfer *transfer, CURLcode code);
    struct transport *transport;
    struct waiter turn;
    bool running, connecting;
};

struct transport *transport_create(void);
void transport_destroy(struct transport *transport);

/*
 * The trusted certificates as curl has loaded them, borrowed. NULL before its first handshake, and
 * always if it uses another TLS library.
 */
X509_STORE *transport_trust(const struct transport *transport);

void transfer_start(struct transport *transport, struct transfer *transfer);

/* Tells the transport that the transfer has its connection, so that another may begin one. */
void transfer_connected(struct transfer *transfer);

/* Before each request: whether the server has closed the idle connection with this local port. */
bool transfer_peer_has_closed(const struct transfer *transfer, int local_port);

/* Neither may be called from inside a curl callback. Resuming a paused one may finish it. */
void transfer_resume(struct transfer *transfer);
void transfer_stop(struct transfer *transfer);
