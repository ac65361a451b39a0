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
    int local_port; /* of its connection, once it has one */
    bool reuses_connection;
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

/*
 * Before each request, on the connection with this local port. False if that was idle, and the
 * server has closed it or it is in doubt.
 */
bool transfer_take_connection(struct transfer *transfer, int local_port);

/* Puts in doubt the connections that were made before then. */
void transport_doubt(struct transport *transport, int64_t made_before);

bool transfer_is_in_doubt(const struct transfer *transfer);

/* Whether it has taken an idle connection, on which TCP is now having to send again. */
bool transfer_is_unacknowledged(const struct transfer *transfer);

/* Neither may be called from inside a curl callback. Resuming a paused one may finish it. */
void transfer_resume(struct transfer *transfer);
void transfer_stop(struct transfer *transfer);
